// Shuffles, votes, barriers and both kinds of shared memory do what PTX says.
// BUILD: $CC $SRC -o a
#include "../check.h"

#ifdef __NVPTX__
static int teams_own[64] __attribute__((address_space(3), loader_uninitialized));
#pragma omp declare target(teams_own)
void *llvm_omp_target_dynamic_shared_alloc(void);

static int is_right(int team, int thread) {
  int lane = thread % 32, *dynamic = llvm_omp_target_dynamic_shared_alloc();
  int right = __nvvm_shfl_sync_idx_i32(-1, thread, 3, 31) == thread - lane + 3;
  right &= __nvvm_shfl_sync_down_i32(-1, lane, 4, 31) == (lane < 28 ? lane + 4 : lane);
  right &= __nvvm_shfl_sync_up_i32(-1, lane, 4, 0) == (lane >= 4 ? lane - 4 : lane);
  right &= __nvvm_shfl_sync_bfly_i32(-1, lane, 5, 31) == (lane ^ 5);
  // Segments of 8 lanes.
  right &= __nvvm_shfl_sync_idx_i32(-1, lane, 2, 24 << 8 | 31) == (lane & 24) + 2;
  right &= __nvvm_vote_ballot_sync(-1, lane % 2) == 0xaaaaaaaa;
  right &= __nvvm_vote_any_sync(-1, lane == 9);
  right &= !__nvvm_vote_all_sync(-1, lane != 9);
  if (lane < 4) right &= __nvvm_vote_ballot_sync(0xf, 1) == 0xf;
  teams_own[thread] = team + thread, dynamic[thread] = team - thread;
  __nvvm_bar_sync(2);
  return right && teams_own[63 - thread] == team + 63 - thread && dynamic[63 - thread] == team - 63 + thread;
}
#else
static int is_right(int team, int thread) { return 0; }
#endif

int main(void) {
  int right = 0;
#pragma omp target teams num_teams(9) thread_limit(64) ompx_dyn_cgroup_mem(256) map(right)
#pragma omp parallel
  __atomic_fetch_add(&right, is_right(omp_get_team_num(), omp_get_thread_num()), __ATOMIC_RELAXED);
  CHECK(right == 9 * 64);
}
