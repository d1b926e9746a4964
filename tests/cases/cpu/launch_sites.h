// Runs a device function in regions that are launched from every kind of place.
#include "../check.h"

// For device functions, which return the line of the first check that fails, or 0.
#define EXPECT(condition) \
  if (!(condition)) return __LINE__

#pragma omp declare target
static int in_region(void);
#pragma omp end declare target

static void report(const char *site, int line) {
  if (line) fprintf(stderr, "line %d fails in a region from %s\n", line, site), _Exit(3);
}

static void launch(const char *site) {
  int line = -1, nowait_line = -1;
#pragma omp target map(from : line)
  line = in_region();
  report(site, line);
#pragma omp target map(from : nowait_line) nowait
  nowait_line = in_region();
#pragma omp taskwait
  report("a nowait construct", nowait_line);
}

static void launch_from_everywhere(void) {
  require_device_with_own_memory();
  launch("serial code");
#pragma omp task final(1)
  {
    int line = -1;
#pragma omp target map(from : line)
    line = in_region();
    report("a final task", line);
  }
#pragma omp parallel num_threads(3)
  {
    // Unequal numbers of regions, so that a barrier that bound to the host's team would hang.
    for (int round = 0; round <= omp_get_thread_num(); round++) launch("a parallel region");
#pragma omp single
    for (int task = 0; task < 4; task++) {
#pragma omp task
      launch("a task");
    }
    CHECK(omp_get_level() == 1 && omp_get_num_threads() == 3);
  }
}
