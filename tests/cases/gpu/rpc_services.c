// Each request of LLVM's GPU libc is served, in the layouts of 19, 20 to 22, and 23. LLVM 22 gives the same output.
// DEVICES: cuda amdgpu virtual
// CLANG: 19 22
// BUILD: for layout in 19 20 23; do $CC -O2 -DLAYOUT=$layout $SRC -o a$layout || exit; done
// RUN: for layout in 19 20 23; do echo typed | quiet ./a$layout && embedded | diff - out && [ "$(< err)" = 'to stderr 7' ] || exit; done
// SIMULATED: [ $RELEASE = 19 ] || { echo typed | on_stock quiet ./a20 && embedded | diff - out; }
//| before
//| written
//| a line
//| 42 is a text that needs more than one packet to get across, and a second: 2.5 x
//| 100%: a b
//| [  one] [two] 1099511627776
//| packed 3 0.25 end
//| after
#include "rpc_client.h"

#pragma omp declare target
#define EXPECT(condition) \
  if (!(condition)) return __LINE__

static int is_same(const char *found, const char *expected) {
  for (uint64_t at = 0; at < text(expected).size; at++)
    if (found[at] != expected[at]) return 0;
  return 1;
}

// Gives the result of the first lane, or -2 if the host expects a list of another size.
static int print(int function, uint64_t stream, int lanes, const Bytes *formats, const Bytes *lists) {
  Port port = open_port(LIBC(function), lanes);
  if (function == PRINTF_TO_STREAM) send_words(&port, stream, 0, 0);
  send_with_header(&port, formats, 8);
  receive(&port);
  int sizes_agree = 1;
  EACH_LANE(&port) sizes_agree &= *packet(&port, lane) == lists[lane].size;
  send_with_header(&port, lists, 8);
  for (;;) {
    receive(&port);
    Bytes strings[MOST_LANES];
    int is_wanted = 0;
    EACH_LANE(&port) strings[lane] = text((char *)packet(&port, lane)[1]), is_wanted |= !!strings[lane].start;
    if (!is_wanted) break;
    send_with_header(&port, strings, 8);
  }
  int count = *packet(&port, 0);
  close_port(&port);
  return sizes_agree ? count : -2;
}

static int print_one(int function, uint64_t stream, const char *format, Bytes list) {
  Bytes one = text(format);
  return print(function, stream, 1, &one, &list);
}

static int output(void) {
  EXPECT(call_with_bytes(TO_STDOUT, (Bytes){"written\n", 8}) == 8 && call_with_bytes(PUTS, (Bytes){"a line", 6}) == 7);
  struct { int number; const char *text, *more; double real; int letter; } first = {
      42, "is a text that needs more than one packet to get across,", "and a second:", 2.5, 'x'};
  const char *second[] = {"a", "b"};
  struct { int width; const char *one, *two; long large; } third = {5, "one", "two", 1l << 40};
  Bytes formats[] = {text("%d %s %s %.1f %c\n"), text("100%%: %s %s\n"), text("[%*s] [%s] %ld\n")};
  Bytes lists[] = {{&first, 36}, {second, sizeof second}, {&third, sizeof third}};
  EXPECT(print(PRINTF, 0, 3, formats, lists) == 80);
  struct __attribute__((packed)) { int number; double real; const char *text; } packed = {3, 0.25, "end"};
  EXPECT(print_one(PACKED_PRINTF, 0, "packed %d %g %s\n", (Bytes){&packed, sizeof packed}) == 18);
  int seven = 7;
  EXPECT(call_with_bytes(TO_STDERR, (Bytes){"to ", 3}) == 3);
  EXPECT(print_one(PRINTF_TO_STDERR, 0, "stderr %d\n", (Bytes){&seven, 4}) == 9);
  return 0;
}

// The first lane is done with its strings before the second. LLVM 22 then prints an empty one in its place.
static int lanes_with_fewer_strings(uint64_t stream) {
  const char *strings[] = {"seven..", "x"};
  Bytes formats[] = {text("%s"), text("%s%s"), text("none")}, lists[] = {{strings, 8}, {strings, 16}, {0, 0}};
  EXPECT(print(PRINTF_TO_STREAM, stream, 3, formats, lists) == 7);
  return 0;
}

static uint64_t read_from(int function, uint64_t stream, char *buffer, uint64_t size) {
  Port port = open_port(LIBC(function), 1);
  send_words(&port, size, stream, 0);
  size = receive_bytes(&port, buffer);
  return function == FREAD ? result(&port) : (close_port(&port), size);
}

static uint64_t open_file(const char *path, char mode) {
  Port port = open_port(LIBC(FOPEN), 1);
  send_bytes(&port, text(path));
  send_words(&port, mode, 0, 0);
  return result(&port);
}

static int files(void) {
  char long_text[200], buffer[300];
  for (int i = 0; i < 200; i++) long_text[i] = 'a' + i % 26;
  uint64_t file = open_file("first", 'w');
  int number = 12;
  EXPECT(file && !open_file("no/such/file", 'r'));
  EXPECT(print_one(PRINTF_TO_STREAM, file, "line %d\n", (Bytes){&number, 4}) == 8);
  Port port = open_port(LIBC(TO_STREAM), 1);
  send_words(&port, file, 0, 0);
  send_bytes(&port, (Bytes){long_text, 200});
  EXPECT(result(&port) == 200 && call(FFLUSH, file, 0, 0) == 0 && call(FTELL, file, 0, 0) == 208);
  EXPECT(read_from(FREAD, file, buffer, 1) == 0 && (int)call(FERROR, file, 0, 0));
  call(CLEARERR, file, 0, 0);
  EXPECT(!call(FERROR, file, 0, 0) && call(FCLOSE, file, 0, 0) == 0);

  port = open_port(LIBC(RENAME), 1);
  send_bytes(&port, text("first"));
  send_bytes(&port, text("second"));
  EXPECT(result(&port) == 0 && call_with_bytes(SYSTEM, text("test -f second && exit 3")) == 3 << 8);

  file = open_file("second", 'r');
  EXPECT(read_from(FGETS, file, buffer, 300) == 9 && is_same(buffer, "line 12\n"));
  EXPECT(read_from(FREAD, file, buffer, 300) == 200 && buffer[55] == 'd' && buffer[56] == 'e' && buffer[199] == 'r');
  EXPECT(call(FEOF, file, 0, 0) && read_from(FGETS, file, buffer, 300) == 0);
  EXPECT(call(FSEEK, file, -2, SEEK_END) == 0 && call(UNGETC, '!', file, 0) == '!');
  EXPECT(read_from(FGETS, file, buffer, 3) == 3 && is_same(buffer, "!q") && call(FCLOSE, file, 0, 0) == 0);
  EXPECT(call_with_bytes(REMOVE, text("second")) == 0 && (int)call_with_bytes(REMOVE, text("second")) == -1);
  EXPECT(read_from(FGETS, STDIN_TAG, buffer, 300) == 7 && is_same(buffer, "typed\n"));
  return 0;
}
#pragma omp end declare target

static unsigned long long add(void *pair) { return ((int *)pair)[0] + ((int *)pair)[1]; }

#define ON_GPU(...) \
  do { \
    int line = -1; \
    _Pragma("omp target map(from : line) map(blocks)") line = ON_DEVICE ? (__VA_ARGS__) : -1; \
    if (line) fprintf(stderr, "line %d failed on the device\n", line), exit(3); \
  } while (0)

int main(void) {
  enum { SLAB = 2 << 20 };
  uint64_t function = (uint64_t)add, blocks[3];
  puts("before");
  ON_GPU(output());
  ON_GPU(files());
  char printed[32] = "";
  FILE *memory = fmemopen(printed, sizeof printed, "w");
  uint64_t stream = (uint64_t)memory;
  if (!getenv("ON_STOCK")) {
    ON_GPU(lanes_with_fewer_strings(stream));
    CHECK(fclose(memory) == 0 && !strcmp(printed, "seven..seven..xnone"));
  }
  ON_GPU(tell(LIBC(NOTHING), 0), call_host(LIBC(HOST_CALL), function, (Bytes){(int[]){20, 3}, 8}) != 23);

  ON_GPU(blocks[0] = call(MALLOC, 24, 0, 0), blocks[1] = call(MALLOC, SLAB, 0, 0), blocks[2] = call(MALLOC, 3 * SLAB, 0, 0), 0);
  // LLVM leaves the alignment of slabs to the driver, and the simulated ones give less than real ones.
  CHECK(blocks[0] && blocks[1] && blocks[2] && (getenv("ON_STOCK") || (blocks[1] | blocks[2]) % SLAB == 0));
  ON_GPU(((char *)blocks[0])[23] = 1, ((char *)blocks[1])[SLAB - 1] = 2, ((char *)blocks[2])[3 * SLAB - 1] = 3, 0);
  ON_GPU(((char *)blocks[0])[23] + ((char *)blocks[1])[SLAB - 1] + ((char *)blocks[2])[3 * SLAB - 1] != 6);
  // LLVM's server frees at once. That waits for the next kernel, which may already be waiting for the server.
  for (int i = 0; i < 3 && !getenv("ON_STOCK"); i++) ON_GPU(tell(LIBC(FREE), blocks[i]), 0);
  ON_GPU(call(MALLOC, 1ul << 50, 0, 0) != 0);
  puts("after");
}
