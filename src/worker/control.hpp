#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "os/event_loop.hpp"
#include "worker/channel.hpp"

// `sprof ctl` reaches a worker through an abstract socket, which leaves no file behind. Such a
// socket has no permissions, so each side checks who the other is.
namespace sprof {

class ControlServer {
 public:
  using Answer = std::function<void(const Result<std::string>&)>;
  struct Handlers {
    std::function<bool(pid_t)> answers_for;
    std::function<void(const std::string& action, Answer answer)> act;
  };

  ControlServer(EventLoop& loop, Handlers handlers);

  bool is_listening() const { return static_cast<bool>(socket_); }

 private:
  struct Client {
    std::shared_ptr<Channel> channel;
    std::unique_ptr<EventLoop::Source> source;
  };

  void accept_client();
  void serve(std::list<Client>::iterator client);

  EventLoop& loop_;
  Handlers handlers_;
  FileDescriptor socket_;
  EventLoop::Source source_;
  std::list<Client> clients_;
};

// Has the recording of `pid` carry out an action, and gives what it says. Failures are Errors.
std::string control_recording(pid_t pid, const std::string& action);

}  // namespace sprof
