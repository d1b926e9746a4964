// 1,200 dlopen/run/dlclose cycles leave memory, open files, memory mappings and temporary files bounded.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 $SRC -o a -ldl
// RUN: rm -rf tmp && mkdir tmp && TMPDIR=$PWD/tmp ./a && rmdir tmp
#include "../check.h"
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#ifdef LIB
#pragma omp declare target
int base = 5, table[16384];
#pragma omp end declare target

int run(int x) {
  int result = -1;
#pragma omp target map(tofrom : result)
  if (!omp_is_initial_device()) {
    for (int i = 0; i < 16384; i++) table[i] += x;
    result = base + table[16383];
  }
  return result;
}
#else
enum { WARM_UP = 200, CYCLES = 1200, MAX_FILES = 4096 };
struct usage { long rss_kib, fds, mappings, files; };

// Every file that the process has had mapped; a device image written to disk shows up here.
static char *seen[MAX_FILES];
static int seen_count;

static long scan_mappings(void) {
  char line[4400];
  long count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  CHECK(maps);
  for (; fgets(line, sizeof line, maps); count++) {
    char *path = strchr(line, '/');
    if (!path || !strstr(line, " r-xp ")) continue;
    path[strcspn(path, "\n")] = 0;
    int i = 0;
    while (i < seen_count && strcmp(seen[i], path)) i++;
    if (i == seen_count && i < MAX_FILES && access(path, F_OK) == 0) seen[seen_count++] = strdup(path);
  }
  fclose(maps);
  return count;
}

static struct usage measure(void) {
  struct usage now = {.mappings = scan_mappings()};
  FILE *statm = fopen("/proc/self/statm", "r");
  CHECK(statm && fscanf(statm, "%*d %ld", &now.rss_kib) == 1);
  fclose(statm);
  now.rss_kib *= sysconf(_SC_PAGESIZE) / 1024;
  DIR *fds = opendir("/proc/self/fd");
  while (readdir(fds)) now.fds++;
  closedir(fds);
  for (int i = 0; i < seen_count; i++) now.files += access(seen[i], F_OK) == 0;
  return now;
}

int main(void) {
  struct usage before = {0};
  for (int cycle = 0; cycle < CYCLES; cycle++) {
    if (cycle == WARM_UP) before = measure();
    void *lib = dlopen("./libk.so", RTLD_NOW);
    CHECK(lib);
    CHECK(((int (*)(int))dlsym(lib, "run"))(cycle) == 5 + cycle);
    if (cycle % 20 == 0) scan_mappings();
    CHECK(dlclose(lib) == 0);
  }
  struct usage after = measure();
  struct usage grew = {after.rss_kib - before.rss_kib, after.fds - before.fds,
                       after.mappings - before.mappings, after.files - before.files};
  printf("growth: %ld KiB, %ld fds, %ld mappings, %ld files\n", grew.rss_kib, grew.fds, grew.mappings, grew.files);
  return grew.rss_kib > 4096 || grew.fds > 4 || grew.mappings > 32 || grew.files > 4;
}
#endif
