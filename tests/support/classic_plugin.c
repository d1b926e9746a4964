// A classic plugin in the FORM of 2019, 13 or 16, which logs its calls and fails the one that FAIL names.
// It is as awkward as the interface allows: its memory is barely aligned, its table of entries is
// reversed, and what it queues is done only when it is waited for.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry { void *address; char *name; size_t size; int32_t flags, reserved; };
struct table { struct entry *begin, *end; };
struct image { char *begin, *end; struct table entries; };

static int fails(const char *function) {
  return getenv("FAIL") && !strcmp(getenv("FAIL"), function + strlen("__tgt_rtl_"));
}
#define CALLED(format, ...) \
  (fprintf(stderr, "%s" format "\n", __func__ + strlen("__tgt_rtl_"), ##__VA_ARGS__), fails(__func__))

static int is_open[2];

int32_t __tgt_rtl_number_of_devices(void) { return 2; }
int32_t __tgt_rtl_is_valid_binary(struct image *image) { return !memcmp(image->begin, "\177ELF", 4); }
int64_t __tgt_rtl_init_requires(int64_t flags) { return (void)CALLED(" %ld", flags), flags; }
int32_t __tgt_rtl_init_device(int32_t id) { return CALLED(" %d", id) || is_open[id]++; }

struct table *__tgt_rtl_load_binary(int32_t id, struct image *image) {
  int file = memfd_create("image", 0);
  if (CALLED("") || !is_open[id] || write(file, image->begin, image->end - image->begin) < 0) return NULL;
  char path[32];
  sprintf(path, "/proc/self/fd/%d", file);
  void *library = dlopen(path, RTLD_NOW);
  struct table *table = malloc(sizeof *table);
  table->begin = table->end = calloc(image->entries.end - image->entries.begin, sizeof(struct entry));
  for (struct entry *host = image->entries.end; host-- > image->entries.begin; table->end++) {
    *table->end = *host;
    table->end->address = dlsym(library, host->name);
  }
  return table;
}

void *__tgt_rtl_data_alloc(int32_t id, int64_t size, void *host) {
  return CALLED("") || !is_open[id] ? NULL : (char *)malloc(size + 8) + 8;
}
int32_t __tgt_rtl_data_delete(int32_t id, char *block) { return free(block - 8), 0; }
int32_t __tgt_rtl_data_submit(int32_t id, void *to, void *from, int64_t size) { return !memcpy(to, from, size); }
int32_t __tgt_rtl_data_retrieve(int32_t id, void *to, void *from, int64_t size) { return !memcpy(to, from, size); }

static int run(void *kernel, char **bases, ptrdiff_t *offsets, int32_t count) {
  char *w[8] = {0};
  if (count > 8) return -1;
  for (int i = 0; i < count; i++) w[i] = bases[i] + offsets[i];
  ((void (*)())kernel)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
  return 0;
}

#define LAUNCH int32_t id, void *kernel, char **bases, ptrdiff_t *offsets
#define TEAMS int32_t teams, int32_t threads, uint64_t trips

#if FORM != 16
int32_t __tgt_rtl_run_target_region(LAUNCH, int32_t count) { return run(kernel, bases, offsets, count); }
int32_t __tgt_rtl_run_target_team_region(LAUNCH, int32_t count, TEAMS) {
  return CALLED(" %d %d %lu", teams, threads, trips) || run(kernel, bases, offsets, count);
}
#endif

#if FORM != 2019
// A copy, or with `kernel` a launch.
struct work { void *kernel, *to, *from; int64_t size; struct work *next; };

static int enqueue(struct work **queue, struct work work) {
  while (*queue) queue = &(*queue)->next;
  *(*queue = malloc(sizeof work)) = work;
  return 0;
}

int32_t __tgt_rtl_synchronize(int32_t id, struct work **queue) {
  if (CALLED("") || !*queue) return -1;
  for (struct work *work; (work = *queue); *queue = work->next, free(work))
    if (work->kernel ? run(work->kernel, work->to, work->from, work->size) : !memcpy(work->to, work->from, work->size))
      return -1;
  return 0;
}
int32_t __tgt_rtl_data_submit_async(int32_t id, void *to, void *from, int64_t size, struct work **queue) {
  return CALLED("") || enqueue(queue, (struct work){NULL, to, from, size});
}
int32_t __tgt_rtl_data_retrieve_async(int32_t id, void *to, void *from, int64_t size, struct work **queue) {
  return CALLED("") || enqueue(queue, (struct work){NULL, to, from, size});
}
int32_t __tgt_rtl_is_data_exchangable(int32_t source, int32_t destination) { return 1; }
int32_t __tgt_rtl_data_exchange(int32_t source, void *from, int32_t destination, void *to, int64_t size) {
  return CALLED("") || source != 0 || destination != 1 || !memcpy(to, from, size);
}
int32_t __tgt_rtl_register_lib(int32_t *image_count) { return CALLED("") || *image_count != 1; }
#endif

#if FORM == 13
int32_t __tgt_rtl_run_target_team_region_async(LAUNCH, int32_t count, TEAMS, struct work **queue) {
  return CALLED(" %d %d %lu", teams, threads, trips) || enqueue(queue, (struct work){kernel, bases, offsets, count});
}
#endif

#if FORM == 16
struct arguments { uint32_t version, count; void *maps[6]; uint64_t trips, flags; uint32_t teams[3], threads[3]; };

int32_t __tgt_rtl_launch_kernel(LAUNCH, struct arguments *launch, struct work **queue) {
  return CALLED(" %u %u %lu", launch->teams[0], launch->threads[0], launch->trips) ||
         enqueue(queue, (struct work){kernel, bases, offsets, launch->count});
}
int32_t __tgt_rtl_init_plugin(void) { return CALLED(""); }
int32_t __tgt_rtl_deinit_plugin(void) { return CALLED(""); }
int32_t __tgt_rtl_deinit_device(int32_t id) { return CALLED(" %d", id); }
int32_t __tgt_rtl_data_lock(int32_t id, void *host, int64_t size, void **locked) { return *locked = host, CALLED(""); }
int32_t __tgt_rtl_data_unlock(int32_t id, void *host) { return CALLED(""); }
#endif
