// Prints the microseconds that each construct takes with directives, and as the least that a program could ask of the
// driver. The two take turns, so both meet the same machine. `./a gpus` counts the GPUs.
// CLANG: 22
// DEVICES: cuda
// BUILD: $CC -O2 -I$CUDA/include -I$TESTS/cases/gpu $SRC -o a -ldl
#include "cuda_driver.h"

enum { MIB = 1 << 20, SMALL = 4, RESIDENT = 1 << 16, BATCH = 16, CHAIN = 64, SAMPLES = 15 };
static const double SECONDS_FOR_A_SAMPLE = 0.01;
static int small[8][2 * SMALL], resident[RESIDENT], *large, *large_pinned;

static void empty_region(void) {
#pragma omp target
  {}
}

static void nowait_16(void) {
  for (int i = 0; i < BATCH; i++) {
#pragma omp target nowait
    {}
  }
#pragma omp taskwait
}

static void chain_of(long microseconds) {
  for (int i = 0; i < CHAIN; i++) {
#pragma omp target nowait depend(inout : resident)
    for (double end = omp_get_wtime() + 1e-6 * microseconds; omp_get_wtime() < end;) {}
  }
#pragma omp taskwait
}

static void chain_20_us(void) { chain_of(20); }
static void chain_500_us(void) { chain_of(500); }

static void small_maps_8(void) {
  int *a = small[0], *b = small[1], *c = small[2], *d = small[3], *e = small[4], *f = small[5], *g = small[6];
  int *h = small[7], before = *a;
#pragma omp target map(a[:SMALL], b[:SMALL], c[:SMALL], d[:SMALL], e[:SMALL], f[:SMALL], g[:SMALL], h[:SMALL])
  *a += ON_DEVICE + *b + *c + *d + *e + *f + *g + *h;
  CHECK(*a == before + 1);
}

static void increment(int *data, size_t count) {
  int before = *data;
#pragma omp target map(data[:count])
  *data += ON_DEVICE;
  CHECK(*data == before + 1);
}

static void map_1_mib(void) { increment(large, MIB / sizeof *large); }
static void map_64_mib(void) { increment(large, 64 * MIB / sizeof *large); }
static void map_64_mib_pinned(void) { increment(large_pinned, 64 * MIB / sizeof *large); }

static void update_small(void) {
#pragma omp target update to(resident[:SMALL])
}

static void update_rows(void) {
  int(*grid)[256] = (void *)resident;
  const size_t volume[] = {256, 4}, origin[] = {0, 0}, shape[] = {256, 256};
  CHECK(!omp_target_memcpy_rect(omp_get_mapped_ptr(grid, 0), grid, sizeof(int), 2, volume, origin, origin, shape,
                                shape, 0, omp_get_initial_device()));
}

static void reduction(void) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < RESIDENT; i++) sum += resident[i] + ON_DEVICE;
  CHECK(sum == RESIDENT);
}

// The bare forms look their functions up once, as a runtime would.
#define FAST(function, ...) FAST_VERSIONED(function, __VA_ARGS__)
#define FAST_VERSIONED(function, ...) \
  do { \
    static __typeof__(&function) found; \
    if (!found) found = driver_function(#function); \
    CHECK(found(__VA_ARGS__) == CUDA_SUCCESS); \
  } while (0)

static CUstream stream;
static CUfunction empty_kernel, increment_kernel, chain_kernel;
static CUdeviceptr block;
static int *staging;

static void launch(CUfunction kernel, uint64_t argument) {
  uint64_t environment = NO_ENVIRONMENT;
  void *parameters[] = {&environment, &argument};
  FAST(cuLaunchKernel, kernel, 1, 1, 1, 128, 1, 1, 0, stream, parameters, NULL);
}

static void bare_empty(void) {
  launch(empty_kernel, 0);
  FAST(cuStreamSynchronize, stream);
}

static void bare_nowait(void) {
  for (int i = 0; i < BATCH; i++) launch(empty_kernel, 0);
  FAST(cuStreamSynchronize, stream);
}

static void bare_chain(long microseconds) {
  for (int i = 0; i < CHAIN; i++) launch(chain_kernel, microseconds);
  FAST(cuStreamSynchronize, stream);
}

static void bare_20_us(void) { bare_chain(20); }
static void bare_500_us(void) { bare_chain(500); }

static void round_trip(int *data, size_t bytes) {
  int before = *data;
  FAST(cuMemcpyHtoDAsync, block, data, bytes, stream);
  launch(increment_kernel, block);
  FAST(cuMemcpyDtoHAsync, data, block, bytes, stream);
  FAST(cuStreamSynchronize, stream);
  CHECK(*data == before + 1);
}

static void bare_small(void) { round_trip(staging, 8 * SMALL * sizeof(int)); }
static void bare_1_mib(void) { round_trip(large, MIB); }
static void bare_64_mib(void) { round_trip(large, 64 * MIB); }
static void bare_pinned(void) { round_trip(large_pinned, 64 * MIB); }

static void bare_update(void) {
  FAST(cuMemcpyHtoDAsync, block, staging, SMALL * sizeof(int), stream);
  FAST(cuStreamSynchronize, stream);
}

static void bare_rows(void) {
  const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = resident, .srcPitch = 1024,
                              .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = block, .dstPitch = 1024,
                              .WidthInBytes = 16, .Height = 256};
  FAST(cuMemcpy2DAsync, &copy, stream);
  FAST(cuStreamSynchronize, stream);
}

static void set_up_driver(void) {
  enter_first_gpu();
  CUmodule module = load_module(own_cubin(90));
  empty_kernel = own_kernel(module, "empty_region");
  increment_kernel = own_kernel(module, "increment");
  chain_kernel = own_kernel(module, "chain_of");
  CU_OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CU_OK(cuMemAlloc, &block, 64 * MIB);
  CU_OK(cuMemAllocHost, (void **)&staging, 4096);
  memset(staging, 0, 4096);
}

typedef void Work(void);

static double microseconds_of(Work *work) {
  double start = omp_get_wtime(), elapsed;
  long count = 0;
  do work(), count++;
  while ((elapsed = omp_get_wtime() - start) < SECONDS_FOR_A_SAMPLE);
  return 1e6 * elapsed / count;
}

static int by_size(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double samples[SAMPLES]) {
  qsort(samples, SAMPLES, sizeof *samples, by_size);
  return samples[SAMPLES / 2];
}

typedef struct {
  const char *name;
  Work *directives, *bare;
  // How many operations one call makes.
  int operations;
} Construct;

static void compare(const Construct *construct) {
  double directives[SAMPLES], bare[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) {
    directives[i] = microseconds_of(construct->directives) / construct->operations;
    if (construct->bare) bare[i] = microseconds_of(construct->bare) / construct->operations;
  }
  printf("%s %.1f", construct->name, median(directives));
  if (construct->bare) printf(" %.1f %.2f", median(bare), median(directives) / median(bare));
  puts("");
}

#define CONSTRUCT(directives, bare, operations) {#directives, directives, bare, operations}
static const Construct constructs[] = {
    CONSTRUCT(empty_region, bare_empty, 1),
    CONSTRUCT(small_maps_8, bare_small, 1),
    CONSTRUCT(update_small, bare_update, 1),
    CONSTRUCT(update_rows, bare_rows, 1),
    CONSTRUCT(reduction, NULL, 1),
    CONSTRUCT(map_1_mib, bare_1_mib, 1),
    CONSTRUCT(map_64_mib, bare_64_mib, 1),
    CONSTRUCT(map_64_mib_pinned, bare_pinned, 1),
    CONSTRUCT(nowait_16, bare_nowait, 1),
    CONSTRUCT(chain_20_us, bare_20_us, CHAIN),
    CONSTRUCT(chain_500_us, bare_500_us, CHAIN),
};

int main(int argc, char **argv) {
  if (argc > 1) {
    int count;
    CU_OK(cuInit, 0);
    CU_OK(cuDeviceGetCount, &count);
    return printf("%d\n", count) < 0;
  }
  large = memset(malloc(64 * MIB), 1, 64 * MIB);
  large_pinned = pinned(64 * MIB);
#pragma omp target enter data map(to : resident)
  set_up_driver();
  for (size_t i = 0; i < sizeof constructs / sizeof *constructs; i++) compare(&constructs[i]);
}
