#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <cstdint>
#include <memory>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/http/paging.hpp"
#include "server/job_api/job_json.hpp"
#include "server/job_api/routes.hpp"
#include "server/jobs/job_records.hpp"
#include "server/runtime/period.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr std::size_t kJobsPerTurn = 500;  // So that a long listing never holds up a pass.

enum class ListOrder : std::uint8_t { id, newest, queue };

std::set<JobState> states_in(const Request& request) {
  std::set<JobState> states;
  for (const std::string& name : split_list(request.query("state").value_or(""))) {
    const std::optional<JobState> state = enum_named<JobState>(lowercase(name));
    if (!state) {
      throw InputError{fmt::format("{} is not a state: use queued, running, stopping, completed, failed or cancelled",
                                   in_quotes(name))};
    }
    states.insert(*state);
  }
  return states;
}

std::set<BudgetId> subtree_named(const BudgetTree& tree, const std::string& name) {
  std::set<BudgetId> subtree;
  const bool is_path = tree.find(name) != nullptr;
  for (const Budget& budget : tree.budgets()) {
    const Budget* parent = tree.parent_of(budget.id);
    const bool named = budget.path == name || (!is_path && budget.path.ends_with("/" + name));
    if (named || (parent != nullptr && subtree.contains(parent->id))) subtree.insert(budget.id);
  }
  if (subtree.empty())
    throw InputError{fmt::format("there is no budget {}; `bursar budget list` shows them", in_quotes(name))};
  return subtree;
}

// An empty one filters nothing.
std::optional<std::string> text_in(const Request& request, std::string_view name) {
  const std::string text = request.query(name).value_or("");
  if (text.contains('\0') || !is_valid_utf8(text)) throw InputError{fmt::format("{} must be text, in UTF-8", name)};
  return text.empty() ? std::nullopt : std::optional{text};
}

JobFilter filter_in(const JobContext& context, const Request& request) {
  JobFilter filter{.states = states_in(request),
                   .person = text_in(request, "person"),
                   .cluster = text_in(request, "cluster"),
                   .name = text_in(request, "name"),
                   .handle = text_in(request, "handle"),
                   .array = request.integer_query("array"),
                   .since = past_time_in(context, request, "since"),
                   .until = past_time_in(context, request, "until")};
  for (const auto& [name, value] : request.query_values) {
    if (name == "label" && !value.empty()) filter.labels.push_back(value);
  }
  if (const auto budget = request.query("budget")) filter.budgets = subtree_named(context.budgets(), *budget);
  return filter;
}

ListOrder order_in(const Request& request) {
  const std::string order = request.query("order").value_or("id");
  if (order == "id") return ListOrder::id;
  if (order == "newest") return ListOrder::newest;
  if (order == "queue") return ListOrder::queue;
  throw InputError{fmt::format("{} is not an order: use id, newest or queue", in_quotes(order))};
}

// Jobs with runs, then waiting jobs as a pass would try them, then held ones.
std::vector<JobId> in_queue_order(const JobContext& context) {
  std::vector<JobId> ids = context.scheduler().running();
  std::ranges::copy(context.scheduler().queue(), std::back_inserter(ids));
  for (const auto& [id, job] : context.live_jobs()) {
    if (job.hold != Hold::none) ids.push_back(id);
  }
  return ids;
}

// One page of GET /v1/jobs: its jobs are chosen, and then written out a few hundred at a turn.
class JobListing : public std::enable_shared_from_this<JobListing> {
 public:
  JobListing(Tasks& tasks, const JobContext& context, const Request& request, Reply reply)
      : tasks_{tasks},
        reply_{std::move(reply)},
        filter_{filter_in(context, request)},
        order_{order_in(request)},
        brief_{request.flag("brief")},
        page_{requested_page(request)},
        after_{page_.integer_after()},
        with_ended_{filter_.states.empty() ? request.flag("all") : *filter_.states.rbegin() >= JobState::completed} {
    if (with_ended_ && order_ == ListOrder::queue)
      throw InputError{"only live jobs have a place in the queue: use another order"};
  }

  void begin(const JobContext& context) {
    if (with_ended_) {
      tasks_.work(reply_, [self = shared_from_this()](Database& db) {
        self->choose_stored(db);
        self->write_later();
      });
      return;
    }
    if (order_ == ListOrder::queue) choose_by_place(context);
    const LiveJobs& live = context.live_jobs();
    if (order_ == ListOrder::id)
      choose_live(std::ranges::subrange{live.upper_bound(JobId{after_.value_or(0)}), live.end()});
    if (order_ == ListOrder::newest) {
      choose_live(std::ranges::subrange{live.begin(), after_ ? live.lower_bound(JobId{*after_}) : live.end()} |
                  std::views::reverse);
    }
    write_some(context);
  }

 private:
  // False once the page is full.
  bool offer(const Job& job, std::int64_t cursor) {
    if (!filter_.matches(job)) return true;
    if (ids_.size() == page_.limit) {
      more_ = true;
      return false;
    }
    ids_.push_back(job.id());
    cursor_ = cursor;
    if (job.has_ended()) ended_.emplace(job.id(), job);
    return true;
  }

  void choose_live(const auto& entries) {
    for (const auto& [id, job] : entries) {
      if (!offer(job, std::to_underlying(id))) return;
    }
  }

  void choose_by_place(const JobContext& context) {
    std::int64_t place = 0;
    for (const JobId id : in_queue_order(context)) {
      ++place;
      if (place > after_.value_or(0) && !offer(*context.live_job(id), place)) return;
    }
  }

  void choose_stored(Database& db) {
    find_jobs(db, filter_, order_ == ListOrder::newest, after_,
              [&](const Job& job) { return offer(job, std::to_underlying(job.id())) && !reply_.abandoned(); });
  }

  void write_later() {
    tasks_.read(reply_, [self = shared_from_this()](const JobContext& context) { self->write_some(context); });
  }

  void write_job(const JobContext& context, const Job& job) {
    std::array<unsigned char, 8192> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): only ever written.
    json::monotonic_resource memory{buffer.data(), buffer.size()};
    if (body_.back() != '[') body_ += ',';
    append_json(body_, (brief_ ? job_brief_json : job_json)(context, job, &memory));
  }

  void write_some(const JobContext& context) {
    for (const std::size_t end = std::min(ids_.size(), written_ + kJobsPerTurn); written_ < end; ++written_) {
      const JobId id = ids_[written_];
      if (const Job* live = context.live_job(id)) {
        write_job(context, *live);
      } else if (with_ended_) {
        const auto ended = ended_.extract(id);
        write_job(context, ended ? ended.mapped() : context.job(id));
      }
    }
    const bool done = written_ == ids_.size();
    if (done) body_ += fmt::format(R"(],"next":{}}})", more_ ? fmt::format(R"("{}")", cursor_) : "null");
    if (done && !stream_) {
      reply_.send({.content_type = "application/json", .body = std::move(body_)});
      return;
    }
    send_part(done);
  }

  // A long page is sent as it is written, so that it is never whole in memory.
  void send_part(bool last) {
    if (!stream_) stream_ = reply_.stream("application/json");
    // The last character stays behind, to show whether the next job needs a comma.
    const std::string kept = last ? "" : body_.substr(body_.size() - 1);
    body_.resize(body_.size() - kept.size());
    stream_->write(std::exchange(body_, kept));
    if (last) {
      std::exchange(stream_, nullptr)->close();
      return;
    }
    const auto waiting = std::make_shared<std::shared_ptr<JobListing>>(shared_from_this());
    stream_->on_drained([waiting] {
      if (const std::shared_ptr<JobListing> self = std::exchange(*waiting, nullptr)) self->write_later();
    });
  }

  Tasks& tasks_;
  Reply reply_;
  JobFilter filter_;
  ListOrder order_;
  bool brief_;
  Page page_;
  std::optional<std::int64_t> after_;
  bool with_ended_;

  std::vector<JobId> ids_;
  std::map<JobId, Job> ended_;
  std::int64_t cursor_ = 0;
  bool more_ = false;

  std::size_t written_ = 0;
  std::string body_ = R"({"items":[)";
  std::shared_ptr<Stream> stream_;
};

}  // namespace

void install_job_listing(Router& router, Tasks& tasks) {
  router.get("/v1/jobs", Allow::readers,
             tasks.begins([&tasks](const JobContext& context, const Request& request, const Reply& reply) {
               std::make_shared<JobListing>(tasks, context, request, reply)->begin(context);
             }));
}

}  // namespace bursar
