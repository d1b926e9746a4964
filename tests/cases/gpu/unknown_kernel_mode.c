// A kernel with one of the execution modes of AMD's compilers fails alone, and the error names the flags that avoid it.
// No such compiler is packaged, so the program changes its own image before it is loaded.
// CLANG: 22
// BUILD: $CC -O2 -g $SRC -o a
// RUN: fatal ./a && grep -x 'the first ran' out && says "$(place here)" 'mode 7' -fno-openmp-target-big-jump-loop
#include "gpu.h"
#include <elf.h>
#include <sys/mman.h>

static int first(void) {
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  return on_device;
}

static void special(void) {
#pragma omp target // here
  {}
}

static void set_mode_of_special(char *image) {
  const Elf64_Ehdr *header = (void *)image;
  const Elf64_Shdr *sections = (void *)(image + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    const Elf64_Sym *symbols = (void *)(image + table->sh_offset);
    for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
      const char *name = image + sections[table->sh_link].sh_offset + symbols[i].st_name;
      if (!strstr(name, "special") || !strstr(name, "_kernel_environment")) continue;
      const Elf64_Shdr *home = sections + symbols[i].st_shndx;
      char *mode = image + home->sh_offset + symbols[i].st_value - home->sh_addr + 2;
      CHECK(mprotect((void *)((uintptr_t)mode & -4096), 1, PROT_READ | PROT_WRITE) == 0);
      *mode = 7;
    }
  }
}

int main(void) {
  extern char __executable_start[];
  char *image = __executable_start + 8;
  while (memcmp(image, ELFMAG, SELFMAG) || ((Elf64_Ehdr *)image)->e_ident[EI_CLASS] != ELFCLASS64) image += 8;
  set_mode_of_special(image);
  if (first()) puts("the first ran");
  special();
}
