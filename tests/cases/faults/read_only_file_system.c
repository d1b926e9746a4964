// Offloading works where no file can be created anywhere, as in a container with a read-only file system.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 $SRC -o a -ldl
#include "../check.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef LIB
int twice(int x) {
  int result = -1;
#pragma omp target map(tofrom : result)
  if (!omp_is_initial_device()) result = 2 * x;
  return result;
}
#else
// From here on, this system call fails with EROFS in this process whenever its flags ask for a new file.
static void refuse_new_files(int call, int flags_argument) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * flags_argument),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | (O_TMPFILE & ~O_DIRECTORY), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EROFS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof code / sizeof *code, code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(void) {
  CHECK(omp_get_max_threads() > 0); // libomp creates a file of its own when it starts.
  refuse_new_files(SYS_open, 1);
  refuse_new_files(SYS_openat, 2);
  CHECK(!fopen("probe", "w") && errno == EROFS);
  void *lib = dlopen("./libk.so", RTLD_NOW);
  CHECK(lib);
  CHECK(((int (*)(int))dlsym(lib, "twice"))(21) == 42);
}
#endif
