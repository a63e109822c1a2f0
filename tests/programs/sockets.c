// Calls that return early, or wait, for reasons of their own.
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "modes.h"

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

static void is_reset(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, &address, &size) == 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(ends[0], &address, size) == 0 && (ends[1] = accept(listener, NULL, NULL)) >= 0);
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
  MODE(waits_after_deep_work);
  return 2;
}
