// Large transfers must be whole, and their bytes in order, while ignored signals arrive.
#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "modes.h"

enum { SIZE = 8 << 20, ODD = 1234567 };
static unsigned char sent[SIZE], received[SIZE];
static int ends[2];
static pthread_t main_thread;

static void* read_slowly(void* unused) {
  for (size_t done = 0, reads = 0; done < SIZE; ++reads) {
    if (reads % 8 == 0) usleep(500), pthread_kill(main_thread, SIGWINCH);
    const ssize_t count = read(ends[0], received + done, 65536);
    CHECK(count > 0);
    done += (size_t)count;
  }
  return unused;
}

static void* write_slowly(void* unused) {
  for (size_t done = 0; done < SIZE; done += SIZE / 16) {
    usleep(500), pthread_kill(main_thread, SIGWINCH);
    CHECK(write(ends[1], sent + done, SIZE / 16) == SIZE / 16);
  }
  return unused;
}

#define EXPECT_WHOLE(peer, transfer)                  \
  do {                                                \
    memset(received, 0, SIZE);                        \
    const pthread_t other = start_thread(peer, NULL); \
    CHECK((transfer) == SIZE);                        \
    pthread_join(other, NULL);                        \
    CHECK(memcmp(sent, received, SIZE) == 0);         \
  } while (0)

OPAQUE static void transfer_everything(void) {
  const int zero = open("/dev/zero", O_RDONLY);
  for (int round = 0; round < 20; ++round) CHECK(read(zero, received, SIZE) == SIZE);
  CHECK(getrandom(sent, SIZE, 0) == SIZE);
  struct iovec halves[] = {{sent, ODD}, {sent + ODD, SIZE - ODD}};
  const struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};
  CHECK(pipe(ends) == 0);
  EXPECT_WHOLE(read_slowly, write(ends[1], sent, SIZE));
  EXPECT_WHOLE(read_slowly, writev(ends[1], halves, 2));
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  EXPECT_WHOLE(read_slowly, send(ends[1], sent, SIZE, 0));
  EXPECT_WHOLE(read_slowly, sendmsg(ends[1], &message, 0));
  EXPECT_WHOLE(write_slowly, recv(ends[0], received, SIZE, MSG_WAITALL));
}

enum { BURSTS = 16, BURST = SIZE / BURSTS };

static void* send_after_work(void* unused) {
  for (int burst = 0; burst < BURSTS; ++burst) {
    for (volatile int turn = 0; turn < 100000; ++turn) continue;
    CHECK(write(ends[1], sent, BURST) == BURST);
  }
  return unused;
}

// sprof watches a new thread's calls, so its interrupts often meet a stop at the entry of one.
static void sends_from_new_threads(void) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  for (int round = 0; round < 12; ++round) {
    const pthread_t sender = start_thread(send_after_work, NULL);
    CHECK(recv(ends[0], received, SIZE, MSG_WAITALL) == SIZE);
    pthread_join(sender, NULL);
    usleep(50000);  // It watches only so many calls a second.
  }
}

// A deep stack makes even the perf clock trace the thread.
int main(int argc, char** argv) {
  MODE(sends_from_new_threads);
  main_thread = pthread_self();
  volatile char* padding = __builtin_alloca(argc > 1 ? 100000 : 1);
  padding[0] = 0;
  spin(0.05);
  transfer_everything();
  return padding[0];
}
