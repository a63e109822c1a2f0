// Calls that return early, or wait, for reasons of their own.
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "hazards/hazards.h"

static int ends[2];
static pthread_t main_thread;

static void* send_descriptor(void* unused) {
  char control[CMSG_SPACE(sizeof(int))] = {0};
  struct iovec data = {"data", 4};
  struct msghdr message = {NULL, 0, &data, 1, control, sizeof control, 0};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  CHECK(sendmsg(ends[1], &message, 0) == 4);
  return unused;
}

static void passes_descriptors(void) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  start_thread(send_descriptor, NULL);
  char bytes[8];
  char control[64];
  struct iovec data = {bytes, sizeof bytes};
  struct msghdr message = {NULL, 0, &data, 1, control, sizeof control, 0};
  CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == 4);
}

static void* send_and_reset(void* unused) {
  const struct linger abruptly = {1, 0};
  CHECK(write(ends[1], "abc", 3) == 3);
  CHECK(setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly) == 0);
  close(ends[1]);
  return unused;
}

static void connect_over_tcp(void) {
  const int small = 4096;
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &small, sizeof small) == 0);
  CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, &address, &size) == 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof small) == 0);
  CHECK(connect(ends[0], &address, size) == 0 && (ends[1] = accept(listener, NULL, NULL)) >= 0);
}

static void is_reset(void) {
  connect_over_tcp();
  pthread_join(start_thread(send_and_reset, NULL), NULL);
  char bytes[8];
  CHECK(recv(ends[0], bytes, sizeof bytes, MSG_WAITALL) == 3);
  CHECK(recv(ends[0], bytes, sizeof bytes, 0) < 0 && errno == ECONNRESET);
}

static void* trickle_and_signal(void* unused) {
  for (;; usleep(50000)) {
    CHECK(write(ends[1], "x", 1) == 1);
    pthread_kill(main_thread, SIGWINCH);
  }
  return unused;
}

static void trickles(void) {
  const struct timeval timeout = {0, 300000};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
  start_thread(trickle_and_signal, NULL);
  char bytes[100];
  const double start = seconds_on(CLOCK_MONOTONIC);
  CHECK(recv(ends[0], bytes, sizeof bytes, MSG_WAITALL) > 1);
  const double waited = seconds_on(CLOCK_MONOTONIC) - start;
  CHECK(waited > 0.29 && waited < 2);
}

enum { LARGE = 8 << 20 };
static char large[LARGE];

static void wait_until_sender_blocks(void) {
  char byte;
  CHECK(recv(ends[1], &byte, 1, MSG_PEEK) == 1);
  usleep(50000);
}

static void* hang_up(void* unused) {
  wait_until_sender_blocks();
  close(ends[1]);
  return unused;
}

// One more sendfile would die of SIGPIPE.
static void loses_its_peer(void) {
  const int file = memfd_create("sent", 0);
  CHECK(ftruncate(file, LARGE) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  start_thread(hang_up, NULL);
  const ssize_t count = sendfile(ends[0], file, NULL, LARGE);
  CHECK(count > 0 && count < LARGE);
}

static void* shut_down(void* is_signal_first) {
  wait_until_sender_blocks();
  if (is_signal_first) pthread_kill(main_thread, SIGWINCH), usleep(50000);
  CHECK(shutdown(ends[0], SHUT_WR) == 0);
  return NULL;
}

// So would one more write, and nothing else is allowed.
static void is_shut_down(void) {
  FORBID(SYS_sendto);
  for (int is_signal_first = 0; is_signal_first < 2; ++is_signal_first) {
    connect_over_tcp();
    const pthread_t other = start_thread(shut_down, is_signal_first ? ends : NULL);
    const ssize_t count = write(ends[0], large, LARGE);
    CHECK(count > 0 && count < LARGE);
    pthread_join(other, NULL);
  }
}

static int next_ends[2];

static void* reuse_descriptor(void* unused) {
  wait_until_sender_blocks();
  CHECK(dup2(next_ends[0], ends[0]) == ends[0]);
  close(ends[1]);
  return unused;
}

static void loses_its_descriptor(void) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, next_ends) == 0);
  start_thread(reuse_descriptor, NULL);
  CHECK(send(ends[0], large, LARGE, MSG_NOSIGNAL) < LARGE);
  CHECK(recv(next_ends[1], large, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
}

static void* do_nothing(void* unused) {
  return unused;
}

// Prints how many sends took about two timeouts. A thread that has started another is watched.
static void times_out_sending(void) {
  pthread_join(start_thread(do_nothing, NULL), NULL);
  const struct timeval timeout = {0, 40000};
  int doubled = 0;
  for (int round = 0; round < 120; ++round) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0);
    const double start = seconds_on(CLOCK_MONOTONIC);
    CHECK(send(ends[0], large, LARGE, 0) > 0);
    const double waited = seconds_on(CLOCK_MONOTONIC) - start;
    CHECK(waited > 0.03);
    doubled += waited > 0.076 && waited < 0.092;
    close(ends[0]), close(ends[1]);
  }
  printf("%d\n", doubled);
}

static void* signal_soon(void* unused) {
  usleep(50000);
  pthread_kill(main_thread, SIGWINCH);
  return unused;
}

OPAQUE static void waits_after_deep_work(void) {
  volatile char* frame = __builtin_alloca(100000);
  spin(0.05);
  start_thread(signal_soon, NULL);
  struct epoll_event event;
  CHECK(epoll_wait(epoll_create1(0), &event, 1, 600) == 0);
  frame[0] = 0;
}

int main(int argc, char** argv) {
  main_thread = pthread_self();
  MODE(passes_descriptors);
  MODE(is_reset);
  MODE(trickles);
  MODE(loses_its_peer);
  MODE(is_shut_down);
  MODE(loses_its_descriptor);
  MODE(times_out_sending);
  MODE(waits_after_deep_work);
  return 2;
}
