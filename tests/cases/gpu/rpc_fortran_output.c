// The requests that flang 23 makes for `print` and `write` give what the same statements give on the host, in order
// with the host's own output, also when lanes are in the middle of statements at once. No such compiler is
// packaged for GPUs, so the kernel is written in C and the host's part by flang 22.
// CLANG: 22
// BUILD: embedded > host.f90 && $FC -w -c host.f90 && $CC -O2 -DLAYOUT=23 $SRC host.o -o a $($CC -print-resource-dir)/lib/*/libflang_rt.runtime.a -lm && strip a -o stripped
// RUN: ./a host > expected && grep -q 'Grüße' expected && quiet ./a && diff expected out
// RUN: fatal ./stripped && says "flang's I/O runtime" rdynamic
//| subroutine print_on_host(which) bind(c)
//|   integer, value :: which
//|   integer :: status
//|   if (which == 0) print *, 'first, from the host'
//|   if (which == 1) print *, 'lane', 0
//|   if (which == 1) print *, 'lane', 1
//|   if (which == 1) print *, -1_1, 300_2, 5000000000_8, 2_16**100, 1.5, 0.25d0, (1., 2.), (3d0, 4d0), .true.
//|   if (which == 1) write(6, '(a, "|", i4.3)', iostat=status) 'Grüße', 7
//|   if (which == 2) print *, 'last, from the host'
//| end
#include "rpc_client.h"

enum { BEGIN_LIST, BEGIN_FORMATTED, ENABLE_HANDLERS, END, INTEGER8, INTEGER16, INTEGER32, INTEGER64, INTEGER128, REAL32,
       REAL64, COMPLEX32, COMPLEX64, ASCII, CHARACTER, LOGICAL };

#pragma omp declare target
static uint64_t request(int function, int text_count, const Bytes *texts, Bytes arguments) {
  Port port = open_port(FLANG(function), 1);
  char returned[100];
  for (int i = 0; i < text_count; i++) send_bytes(&port, texts[i]), receive(&port);
  send_with_header(&port, &arguments, 0);
  for (int i = 0; i < text_count; i++) receive_bytes(&port, returned);
  return result(&port);
}

#define REQUEST(function, text_count, texts, fields, ...) \
  ({ \
    struct __attribute__((packed)) { fields; } list = {__VA_ARGS__}; \
    request(function, text_count, texts, (Bytes){&list, sizeof list}); \
  })
#define OUTPUT(function, cookie, type, value) REQUEST(function, 0, 0, uint64_t c; type v, cookie, value)

static uint64_t begin_list(void) {
  Bytes file = text("kernel.f90");
  return REQUEST(BEGIN_LIST, 1, &file, int unit; uint64_t file; int line, 6, 1, 10);
}

static int end(uint64_t cookie) { return REQUEST(END, 0, 0, uint64_t c, cookie); }

static int print_on_device(void) {
  uint64_t cookies[] = {begin_list(), begin_list()};
  // Only the first four characters count.
  Bytes lane = text("lanes");
  for (int i = 0; i < 2; i++) REQUEST(ASCII, 1, &lane, uint64_t c; uint64_t text; uint64_t length, cookies[i], 1, 4);
  for (int i = 0; i < 2; i++) OUTPUT(INTEGER32, cookies[i], int, i);
  int status = end(cookies[0]) | end(cookies[1]);

  uint64_t cookie = begin_list();
  OUTPUT(INTEGER8, cookie, int8_t, -1), OUTPUT(INTEGER16, cookie, short, 300), OUTPUT(INTEGER64, cookie, long, 5000000000);
  REQUEST(INTEGER128, 0, 0, uint64_t c; uint64_t low; uint64_t high, cookie, 0, 1ul << 36);
  OUTPUT(REAL32, cookie, float, 1.5), OUTPUT(REAL64, cookie, double, 0.25);
  REQUEST(COMPLEX32, 0, 0, uint64_t c; float real; float imaginary, cookie, 1, 2);
  REQUEST(COMPLEX64, 0, 0, uint64_t c; double real; double imaginary, cookie, 3, 4);
  OUTPUT(LOGICAL, cookie, char, 1);
  status |= end(cookie);

  Bytes texts[] = {{"(a, \"|\", i4.3)", 14}, text("kernel.f90")}, greeting = {"Grüße", 7};
  cookie = REQUEST(BEGIN_FORMATTED, 2, texts, uint64_t format; uint64_t length; uint64_t descriptor; int unit;
                   uint64_t file; int line, 1, 14, 0, 6, 1, 20);
  REQUEST(ENABLE_HANDLERS, 0, 0, uint64_t c; char iostat; char others[4], cookie, 1, {0});
  REQUEST(CHARACTER, 1, &greeting, uint64_t c; uint64_t text; uint64_t length; int kind, cookie, 1, 7, 1);
  OUTPUT(INTEGER32, cookie, int, 7);
  return status | end(cookie);
}
#pragma omp end declare target

void print_on_host(int which);

int main(int argc, char **argv) {
  int status = 0;
  print_on_host(0);
  if (argc > 1) {
    print_on_host(1);
  } else {
#pragma omp target map(from : status)
    status = ON_DEVICE ? print_on_device() : -1;
  }
  print_on_host(2);
  CHECK(status == 0);
}
