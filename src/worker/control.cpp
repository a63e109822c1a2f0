#include "worker/control.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <set>
#include <sstream>
#include <thread>

#include "base/error.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

// A client asks "pid N" and hears yes, no or denied. After yes it sends an action, and hears a
// reply.
constexpr std::string_view kYes = "yes";
constexpr std::string_view kNo = "no";
constexpr std::string_view kDenied = "denied";
constexpr std::chrono::seconds kControlTimeout(10);
constexpr std::chrono::milliseconds kStartingTime(500);

// Containers can share a network, and so these names, while each counts its own process ids.
std::string socket_prefix() {
  return fmt::format("sprof/{}/", read_link("/proc/self/ns/pid"));
}

FileDescriptor open_socket(const std::string& name, decltype(connect) join, int flags) {
  FileDescriptor result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size);
  if (join(result.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return {};
  return result;
}

ucred peer_of(int socket) {
  ucred peer{.uid = UINT32_MAX};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

std::set<std::string> listening_workers() {
  const std::string marker = "@" + socket_prefix();
  std::set<std::string> names;
  std::istringstream lines(read_file("/proc/net/unix").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    const size_t found = line.find(marker);
    if (found != std::string::npos) names.insert(line.substr(found + 1));
  }
  return names;
}

// A stranger's worker may take orders for a process only if it could be recording it.
bool could_record(uid_t worker, pid_t pid) {
  return worker == 0 || worker == geteuid() || worker == status_of(pid).real_user;
}

std::vector<Channel> recordings_of(pid_t pid, std::optional<uid_t>& denied_by) {
  std::vector<Channel> recordings;
  for (const std::string& name : listening_workers()) {
    Channel worker(open_socket(name, connect, 0));
    const uid_t owner = peer_of(worker.descriptor()).uid;
    if (worker.descriptor() < 0 || !could_record(owner, pid)) continue;
    worker.send(fmt::format("pid {}", pid));
    const auto answer =
        worker.is_readable_within(kControlTimeout) ? worker.receive() : std::nullopt;
    if (answer == kDenied) denied_by = owner;
    if (answer == kYes) recordings.push_back(std::move(worker));
  }
  return recordings;
}

}  // namespace

ControlServer::ControlServer(EventLoop& loop, Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      socket_(open_socket(socket_prefix() + std::to_string(getpid()), bind, SOCK_NONBLOCK)),
      source_(loop, [this] { accept_client(); }) {
  if (listen(socket_.get(), SOMAXCONN) != 0) socket_.close();
  source_.watch(socket_.get());
}

void ControlServer::accept_client() {
  FileDescriptor accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!accepted) return;
  const uid_t user = peer_of(accepted.get()).uid;
  auto channel = std::make_shared<Channel>(std::move(accepted));
  if (user != 0 && user != geteuid()) return channel->send(kDenied);
  const auto client = clients_.insert(clients_.end(), {channel});
  client->source = std::make_unique<EventLoop::Source>(
      loop_, [this, client] { serve(client); }, channel->descriptor());
}

void ControlServer::serve(std::list<Client>::iterator client) {
  const std::shared_ptr<Channel> channel = client->channel;
  const auto request = channel->receive();
  if (request && request->starts_with("pid ")) {
    return channel->send(handlers_.answers_for(std::atoi(request->c_str() + 4)) ? kYes : kNo);
  }
  clients_.erase(client);
  if (!request) return;
  handlers_.act(*request,
                [channel](const Result<std::string>& reply) { channel->send_reply(reply); });
}

std::string control_recording(pid_t pid, const std::string& action) {
  std::optional<uid_t> denied_by;
  std::vector<Channel> recordings = recordings_of(pid, denied_by);
  // A script may ask right after starting sprof in the background.
  for (const Instant end = now() + kStartingTime; recordings.empty() && now() < end;) {
    std::this_thread::sleep_for(kStartingTime / 100);
    recordings = recordings_of(pid, denied_by);
  }
  if (recordings.size() > 1) {
    throw Error("{} recordings include process {}; give the process id of the sprof that you mean",
                recordings.size(), pid);
  }
  if (recordings.empty() && denied_by) {
    throw Error(
        "permission denied: no recording of yours includes process {}, and only user {} or root "
        "can control that user's",
        pid, *denied_by);
  }
  if (recordings.empty()) {
    throw Error("no recording includes process {0}; start one with 'sprof attach {0}'", pid);
  }
  recordings.front().send(action);
  auto reply = recordings.front().receive_reply();
  if (!reply) throw Error("the recording ended before it could {}", action);
  return std::move(*reply).or_throw();
}

}  // namespace sprof
