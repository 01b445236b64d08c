#include "server/runtime/tasks.hpp"

#include <fmt/core.h>

#include <exception>

#include "os/log.hpp"

namespace bursar {
namespace {

WriteTask unanswered(Tasks::Writing task) {
  return {.run = [task = std::move(task)](JobContext& context) {
    task(context);
    return Response{};
  }};
}

void log_failure_of(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
}

}  // namespace

void Tasks::every(Duration period, Writing task) { periodic_.push_back({.period = period, .task = std::move(task)}); }

Handler Tasks::reads(std::function<Response(const JobContext&, const Request&)> answer) {
  return [this, answer = std::move(answer)](const Request& request, const Reply& reply) {
    read(reply, [answer, request, reply](const JobContext& context) { reply.send(answer(context, request)); });
  };
}

Handler Tasks::writes(std::function<Response(JobContext&, const Request&)> answer,
                      std::function<Response(const JobContext&, const Request&)> instead) {
  return [this, answer = std::move(answer), instead = std::move(instead)](const Request& request, const Reply& reply) {
    WriteTask task{.reply = reply, .run = [answer, request](JobContext& context) { return answer(context, request); }};
    if (instead) task.instead = [instead, request](const JobContext& context) { return instead(context, request); };
    inbox_.put(std::move(task));
  };
}

Handler Tasks::works(std::function<Response(Database&, const Request&)> answer) {
  return [this, answer = std::move(answer)](const Request& request, const Reply& reply) {
    work(reply, [answer, request, reply](Database& db) { reply.send(answer(db, request)); });
  };
}

Handler Tasks::begins(std::function<void(const JobContext&, const Request&, const Reply&)> begin) {
  return [this, begin = std::move(begin)](const Request& request, const Reply& reply) {
    read(reply, [begin, request, reply](const JobContext& context) { begin(context, request, reply); });
  };
}

void Tasks::read(const Reply& reply, Reading task) { inbox_.put(ReadTask{.reply = reply, .run = std::move(task)}); }

void Tasks::read_after(Duration delay, const Reply& reply, Reading task) {
  inbox_.put_after(delay, ReadTask{.reply = reply, .run = std::move(task)});
}

void Tasks::write(const Reply& reply, std::function<Response(JobContext&)> task) {
  inbox_.put(WriteTask{.reply = reply, .run = std::move(task)});
}

void Tasks::work(const Reply& reply, std::function<void(Database&)> task) {
  workers_.run([reply, task = std::move(task)](ReadingConnection& connection) {
    reply.guard([&] {
      try {
        connection.read(task);
      } catch (const StoreError& error) {
        throw HttpError{HttpStatus::unavailable, fmt::format("the store cannot be read ({}); try again", error.what())};
      }
    });
  });
}

void Tasks::post(Writing task) { inbox_.put(unanswered(std::move(task))); }

void Tasks::after(Duration delay, Writing task) { inbox_.put_after(delay, unanswered(std::move(task))); }

void Tasks::work(std::function<void(Database&)> task) {
  workers_.run(
      [task = std::move(task)](ReadingConnection& connection) { log_failure_of([&] { connection.read(task); }); });
}

void Tasks::background(std::function<void()> task) {
  workers_.run([task = std::move(task)](ReadingConnection& /*connection*/) { log_failure_of(task); });
}

}  // namespace bursar
