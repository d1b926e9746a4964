// What the null drivers share. Copies are made at once and kernels do nothing. After null_set_kernel_time, a kernel
// keeps its queue busy for that long: a model of queueing, and not of any real GPU.
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DONE(name) int name() { return 0; }
#define GIVE(name, type, value) int name(type *out) { return *out = (value), 0; }

static double kernel_time;

void null_set_kernel_time(double nanoseconds) { kernel_time = nanoseconds; }

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static int is_before(double time) { return kernel_time && now() < time; }

// When a kernel ends that is queued now, behind work that ends at `time`.
static double after_kernel(double time) {
  if (!kernel_time) return time;
  double start = now();
  return (time > start ? time : start) + kernel_time;
}

typedef struct Symbol { struct Symbol *next; Elf64_Sym *entry; char *initial, *data; } Symbol;
typedef struct { char *image; Symbol *symbols; } Module;

static Symbol *find(Module *module, const char *name) {
  char *image = module->image;
  Elf64_Ehdr *header = (Elf64_Ehdr *)image;
  Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
  for (Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++)
    for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof(Elf64_Sym); i++) {
      Elf64_Sym *entry = (Elf64_Sym *)(image + table->sh_offset) + i;
      if (strcmp(image + sections[table->sh_link].sh_offset + entry->st_name, name)) continue;
      Symbol *symbol = module->symbols;
      while (symbol && symbol->entry != entry) symbol = symbol->next;
      if (symbol) return symbol;
      Elf64_Shdr *section = &sections[entry->st_shndx % header->e_shnum];
      char *initial = image + section->sh_offset + entry->st_value - section->sh_addr;
      *(symbol = malloc(sizeof *symbol)) = (Symbol){module->symbols, entry, initial, calloc(1, entry->st_size)};
      return module->symbols = symbol;
    }
  return NULL;
}
