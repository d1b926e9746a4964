// The device's side of LLVM's RPC protocol, for a real GPU and for its twin. LAYOUT is 19, 20 (up to 22) or 23.
// One thread speaks for several lanes of a warp, so that a simulated GPU can too.
#ifndef RPC_CLIENT_H
#define RPC_CLIENT_H

#include "gpu.h"

#ifndef LAYOUT
#define LAYOUT 20
#endif
#define LIBC(number) (LAYOUT == 19 ? (number) : 'c' << 24 | (number))
#define OFFLOAD_HOST_CALL ('o' << 24)
#define FLANG(number) ('f' << 24 | (number))

enum { NOTHING, EXIT, TO_STDOUT, TO_STDERR, TO_STREAM, PUTS, FREAD, FGETS, FOPEN, FCLOSE, MALLOC, FREE, HOST_CALL, ABORT,
       FEOF, FERROR, CLEARERR, FSEEK, FTELL, FFLUSH, UNGETC, PRINTF, PRINTF_TO_STDERR, PRINTF_TO_STREAM, PACKED_PRINTF,
       REMOVE = 27, RENAME, SYSTEM };
enum { STDIN_TAG = 1, STDOUT_TAG, STDERR_TAG };
// The lanes that take part in a request are the first so many of these.
enum { MOST_LANES = 3 };
#define LANE(index) ((index) == 0 ? 0 : (index) == 1 ? 5 : 31)
#if defined(__AMDGCN__)
#define WARP 64
#elif defined(__NVPTX__)
#define WARP 32
#else
#define WARP (*getenv("DEVICE") == 'a' ? 64 : 32)
#endif
#define EACH_LANE(port) for (int lane = 0; lane < (port)->lanes; lane++)

typedef struct {
  uint32_t port_count;
#if LAYOUT == 23
  void *doorbell;
#endif
  volatile uint32_t *host_mailboxes, *device_mailboxes;
  volatile struct Header { uint64_t lanes; uint32_t opcode; } *headers;
  volatile uint64_t *packets;
  uint32_t locks[LAYOUT == 23 ? 512 : 128];
} Client;

typedef struct { int index, lanes, has_received; } Port;
typedef struct { const void *start; uint64_t size; } Bytes;

#pragma omp declare target
#if LAYOUT == 19
// LLVM 19 drops both unless code uses the record itself.
Client client;
Client *__llvm_libc_rpc_client = &client;
#define CLIENT client
#else
Client __llvm_rpc_client;
#define CLIENT __llvm_rpc_client
#endif

static inline void fence(void) {
#if defined(__NVPTX__)
  __nvvm_membar_sys();
#elif defined(__AMDGCN__)
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
#else
  __sync_synchronize();
#endif
}

static inline int is_ours(int index) { return CLIENT.host_mailboxes[index] == CLIENT.device_mailboxes[index]; }

static inline void wait_for(Port *port) {
  while (!is_ours(port->index)) {}
  fence();
}

static inline void hand_over(Port *port) {
  fence();
  CLIENT.device_mailboxes[port->index] = !CLIENT.device_mailboxes[port->index];
  port->has_received = 0;
}

static inline void close_port(Port *port) {
  fence();
  __atomic_fetch_and(&CLIENT.locks[port->index / 32], ~(1u << port->index % 32), __ATOMIC_RELAXED);
}

static inline Port open_port(uint32_t opcode, int lanes) {
  // The last port first, so that a wrong size of anything shows.
  for (Port port = {(int)CLIENT.port_count - 1, lanes, 0};; port.index = (port.index + 1) % CLIENT.port_count) {
    uint32_t bit = 1u << port.index % 32;
    if (__atomic_fetch_or(&CLIENT.locks[port.index / 32], bit, __ATOMIC_RELAXED) & bit) continue;
    fence();
    if (!is_ours(port.index)) {
      close_port(&port);
      continue;
    }
    uint64_t mask = 0;
    EACH_LANE(&port) mask |= 1ul << LANE(lane);
    CLIENT.headers[port.index].lanes = mask;
    // In LLVM 19 the upper half is padding.
    CLIENT.headers[port.index].opcode = LAYOUT == 19 ? 0xdead0000 | opcode : opcode;
    return port;
  }
}

static inline volatile uint64_t *packet(Port *port, int lane) { return CLIENT.packets + (port->index * WARP + LANE(lane)) * 8; }

static inline void receive(Port *port) {
  if (port->has_received) hand_over(port);
  wait_for(port);
  port->has_received = 1;
}

static inline void send_words(Port *port, uint64_t first, uint64_t second, uint64_t third) {
  wait_for(port);
  EACH_LANE(port) packet(port, lane)[0] = first, packet(port, lane)[1] = second, packet(port, lane)[2] = third;
  hand_over(port);
}

// With `header` 8 the bytes follow their length, and with 0 they stand alone.
static inline void send_with_header(Port *port, const Bytes *each, uint64_t header) {
  uint64_t longest = 0;
  EACH_LANE(port) longest = each[lane].size > longest ? each[lane].size : longest;
  for (uint64_t start = 0; start < header + longest; start += 64) {
    wait_for(port);
    EACH_LANE(port) {
      if (header && start == 0) *packet(port, lane) = each[lane].size;
      for (uint64_t at = start < header ? header : start; at < start + 64 && at < header + each[lane].size; at++)
        ((volatile char *)packet(port, lane))[at - start] = ((const char *)each[lane].start)[at - header];
    }
    hand_over(port);
  }
}

static inline void send_bytes(Port *port, Bytes bytes) { send_with_header(port, &bytes, 8); }

static inline Bytes text(const char *start) {
  uint64_t size = 0;
  // Volatile, or the compiler would call strlen, which a GPU lacks.
  while (start && ((const volatile char *)start)[size++]) {}
  return (Bytes){start, size};
}

// For a request of one lane. Gives the length.
static inline uint64_t receive_bytes(Port *port, char *destination) {
  receive(port);
  uint64_t size = *packet(port, 0);
  for (uint64_t at = 8; at < 8 + size; at++) {
    if (at % 64 == 0) receive(port);
    destination[at - 8] = ((volatile char *)packet(port, 0))[at % 64];
  }
  return size;
}

// Ends a request with its last answer.
static inline int64_t result(Port *port) {
  receive(port);
  uint64_t word = *packet(port, 0);
  close_port(port);
  return word;
}

static inline int64_t call(int function, uint64_t first, uint64_t second, uint64_t third) {
  Port port = open_port(LIBC(function), 1);
  send_words(&port, first, second, third);
  return result(&port);
}

static inline int64_t call_with_bytes(int function, Bytes bytes) {
  Port port = open_port(LIBC(function), 1);
  send_bytes(&port, bytes);
  return result(&port);
}

// A request that gets no answer.
static inline void tell(uint32_t opcode, uint64_t word) {
  Port port = open_port(opcode, 1);
  send_words(&port, word, 0, 0);
  close_port(&port);
}

static inline void say(const char *line) { call_with_bytes(PUTS, (Bytes){line, text(line).size - 1}); }

static inline int64_t call_host(uint32_t opcode, uint64_t function, Bytes argument) {
  Port port = open_port(opcode, 1);
  send_bytes(&port, argument);
  send_words(&port, function, 0, 0);
  return result(&port);
}
#pragma omp end declare target

#endif
