// Host pointers to functions and vtables in mapped data lead to each device's own code, as libraries come and go.
// CLANG: 22..
// DEVICES: host
// BUILD: $CXX -L$PREFIX/lib -O1 -w -fopenmp-version=51 -DSTART=100 -shared -fPIC $SRC -o libfirst.so
// BUILD: $CXX -L$PREFIX/lib -O1 -w -fopenmp-version=51 -DSTART=200 -shared -fPIC $SRC -o libsecond.so
// BUILD: $CXX -L$PREFIX/lib -O1 -w -fopenmp-version=51 $SRC -o a -ldl
#include "../check.h"

#pragma omp begin declare target
// For a CPU, clang 23 calls this by itself before a virtual call only.
extern "C" void *__llvm_omp_indirect_call_lookup(void *);
struct Base {
  virtual int where() { return 0; }
};
#pragma omp end declare target

#ifdef START
#pragma omp begin declare target
int counter = START;
struct Derived : Base {
  int where() override { return START + omp_get_device_num(); }
};
#pragma omp end declare target
extern "C" int next() { return ++counter; }
#pragma omp declare target to(next) indirect

extern "C" Base *make() {
  static Derived object;
  // Clang lists the vtables of the types that a region maps.
#pragma omp target map(to : object)
  object.where();
  return &object;
}
#else
struct Holder {
  void *function;
};

static int call_on(int device, Holder holder) {
  int result = 0;
#pragma omp target parallel num_threads(2) device(device) map(to : holder) map(from : result)
  if (omp_get_thread_num() == omp_get_num_threads() - 1)
    result = ON_DEVICE ? ((int (*)())__llvm_omp_indirect_call_lookup(holder.function))() : -1;
  return result;
}

static bool is_translated(Holder holder) {
  bool result = false;
#pragma omp target map(to : holder) map(from : result)
  result = __llvm_omp_indirect_call_lookup(holder.function) != holder.function;
  return result;
}

static int where_on(int device, Base *object) {
  int result = 0;
#pragma omp target device(device) map(to : object[0 : 1]) map(from : result)
  result = object->where();
  return result;
}

int main() {
  for (int round = 0; round < 6; round++) {
    void *library = dlopen(round % 2 ? "./libsecond.so" : "./libfirst.so", RTLD_NOW);
    CHECK(library);
    Holder holder = {dlsym(library, "next")};
    int start = round % 2 ? 200 : 100;
    CHECK(call_on(0, holder) == start + 1 && call_on(0, holder) == start + 2);
    CHECK(call_on(1, holder) == start + 1);
#if __clang_major__ >= 23
    Base *object = ((Base * (*)()) dlsym(library, "make"))();
    CHECK(where_on(0, object) == start && where_on(2, object) == start + 2);
#endif
    CHECK(is_translated(holder));
    CHECK(dlclose(library) == 0);
    CHECK(!is_translated(holder));
  }
}
#endif
