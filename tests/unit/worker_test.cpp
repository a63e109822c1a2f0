#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/signals.hpp"
#include "tests/unit/catch2.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "worker/background_writer.hpp"
#include "worker/control.hpp"
#include "worker/group_signal_monitor.hpp"
#include "worker/output_files.hpp"

namespace sprof {

TEST_CASE("a channel carries replies whole, and can answer after a hang-up") {
  const auto [client, server] = Channel::pair();
  CHECK_FALSE(server.is_readable_within({}));
  client.hang_up();
  CHECK(server.is_readable_within({}));
  CHECK_FALSE(server.receive());

  server.send_reply("");
  server.send_reply(Failure("no {}", "space"));
  server.hang_up();
  CHECK(client.receive_reply().value().or_throw().empty());
  CHECK(client.receive_reply().value().reason() == "no space");
  CHECK_FALSE(client.receive_reply());
}

TEST_CASE("output names are expanded, and numbered once") {
  const ScratchFolder scratch;
  utsname system{};
  uname(&system);
  OutputFiles plain(scratch / "%h-%p-100%%", 42, false);
  const std::string expanded = scratch.path() + "/" + system.nodename + "-42-100%";
  CHECK(plain.take_numbered_path() == expanded + ".1");
  CHECK(plain.take_numbered_path() == expanded + ".2");
  CHECK(plain.final_path() == expanded);

  OutputFiles numbered(scratch / "%n.out", 42, true);
  CHECK(numbered.take_numbered_path() == scratch / "1.out");
  CHECK(numbered.final_path() == scratch / "2.out");

  CHECK_THROWS_AS(OutputFiles(scratch / "absent/out", 42, false), Error);
  CHECK_THROWS_AS(OutputFiles("/dev/null", 42, true), Error);
}

TEST_CASE("a file that the target wrote under our name is kept") {
  const ScratchFolder scratch;
  const std::string path = scratch / "gmon.out";
  OutputFiles files(path, 1, false);
  CHECK_FALSE(files.keep_file_of_target());
  std::ofstream(path) << "its own";
  CHECK(files.keep_file_of_target());
  CHECK(read_file(path + ".target") == "its own");
  CHECK_FALSE(read_file(path));
}

TEST_CASE("background jobs run in order, in another process, and report their errors") {
  const ScratchFolder scratch;
  const std::string log = scratch / "log";
  EventLoop loop;
  BackgroundWriter writer(loop);
  std::vector<std::string> outcomes;
  const auto note = [&](const Result<>& done) { outcomes.push_back(done ? "ok" : done.reason()); };
  bool ran_here = false;
  const auto append = [&](const char* text) {
    return [&, text] {
      ran_here = true;
      std::ofstream(log, std::ios::app) << text;
    };
  };
  writer.add({append("a"), note});
  writer.add({[] { throw Error("the disk is full"); }, note});
  writer.add({append("b"), note});
  CHECK(writer.backlog() == 3);
  writer.finish_all();
  for (int child = 0; child < 3; ++child) wait(nullptr);

  CHECK(outcomes == std::vector<std::string>{"ok", "the disk is full", "ok"});
  CHECK(read_file(log) == "ab");
  CHECK_FALSE(ran_here);
}

TEST_CASE("a control request reaches the recording, and its answer the client") {
  EventLoop loop;
  int requests = 0;
  const ControlServer server(
      loop, {[](pid_t pid) { return pid == getpid(); },
             [&](const std::string& action, const ControlServer::Answer& answer) {
               ++requests;
               answer(action == "dump" ? Result<std::string>("gmon.out.1") : Failure("cannot"));
             }});
  REQUIRE(server.is_listening());
  const std::jthread serving([&] {
    const Instant deadline = now() + std::chrono::seconds(60);
    EventLoop::Source timeout(loop, [] {});
    timeout.call_at(deadline);
    while (requests < 2 && now() < deadline) loop.run_once();
  });
  CHECK(control_recording(getpid(), "dump") == "gmon.out.1");
  CHECK_THROWS_AS(control_recording(getpid(), "dance"), Error);
}

TEST_CASE("a signal for the process group is told from one for sprof alone") {
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    mask_signals(SIG_BLOCK, {SIGUSR1, SIGUSR2});
    const GroupSignalMonitor monitor(-1);
    raise(SIGUSR1);
    kill(0, SIGUSR2);
    const bool is_right = !monitor.also_received(SIGUSR1) && monitor.also_received(SIGUSR2);
    monitor.stop();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace sprof
