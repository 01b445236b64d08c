#include "server/operations/store_routes.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "formats/json.hpp"
#include "os/fd.hpp"
#include "server/runtime/tasks.hpp"
#include "store/backup.hpp"

namespace bursar {
namespace {

constexpr std::size_t kBackupChunkBytes = std::size_t{1} << 20U;

// The Scheduler keeps running sums, and the store keeps runs. Each budget's use must be the same by both.
std::vector<std::string> ledger_faults(const Context& context) {
  const Scheduler& scheduler = context.scheduler();
  const BudgetTree& tree = scheduler.budgets();
  std::vector<std::string> faults;
  for (const std::string& cluster : scheduler.clusters()) {
    const Time from = context.now() - context.policy(cluster).window;
    std::map<BudgetId, Charge> stored;
    for (const auto& [account, charge] : charges_since(context.db(), from, context.now())) {
      if (account.first != cluster) continue;
      for (const Budget* each = tree.find(account.second); each != nullptr; each = tree.parent_of(each->id)) {
        stored[each->id] += charge;
      }
    }
    for (const BudgetStatus& status : scheduler.budget_statuses(cluster)) {
      const Charge by_runs = stored[status.budget];
      if (by_runs == status.used) continue;
      faults.push_back(fmt::format("budget {} has used {} GPU-seconds of cluster {} by the ledger, and {} by its runs",
                                   scheduler.budgets().find(status.budget)->path,
                                   to_text(json_gpu_seconds(status.used)), cluster,
                                   to_text(json_gpu_seconds(by_runs))));
    }
  }
  return faults;
}

void send_verification(Tasks& tasks, bool postgres, const Context& context, const Reply& reply) {
  tasks.work(reply, [postgres, reply, now = context.now(), faults = ledger_faults(context)](Database& db) {
    Verification verification = verify_store(db, postgres, now);
    for (const std::string& fault : faults) verification.add_fault(fault);
    reply.json(verification_json(verification));
  });
}

// Each chunk is read on a worker, once the caller has taken the last.
void send_file(Tasks& tasks, const Reply& reply, const std::shared_ptr<Stream>& stream, Fd file) {
  const auto send_next = [reply, stream, file = std::make_shared<Fd>(std::move(file))] {
    reply.guard([&] {
      if (std::string chunk = read_all(file->get(), kBackupChunkBytes); !chunk.empty()) {
        stream->write(std::move(chunk));
      } else {
        stream->close();
      }
    });
  };
  stream->on_drained([&tasks, send_next] { tasks.background(send_next); });
  send_next();
}

void send_backup(Tasks& tasks, Database& db, const StoreAddress& store, const std::filesystem::path& draft,
                 const Reply& reply) {
  try {
    write_backup(db, store, draft);
  } catch (const StoreError& error) {
    throw HttpError{HttpStatus::unavailable,
                    fmt::format("no backup could be made in the state folder ({}); with --state or --database, it is "
                                "written straight to its file",
                                error.what())};
  }
  Fd file = open_file(draft, O_RDONLY);
  const std::string bytes = std::to_string(std::filesystem::file_size(draft));
  std::filesystem::remove(draft);
  send_file(tasks, reply, reply.stream("application/vnd.sqlite3", {{"Bursar-Backup-Bytes", bytes}}), std::move(file));
}

}  // namespace

json::object verification_json(const Verification& verification) {
  json::array clusters;
  for (const auto& [name, time] : verification.clusters) {
    clusters.push_back(json::object{{"name", name},
                                    {"capacity_gpu_seconds", json_gpu_seconds(time.capacity)},
                                    {"funded_gpu_seconds", json_gpu_seconds(time.funded)},
                                    {"free_gpu_seconds", json_gpu_seconds(time.free)},
                                    {"held_by_others_gpu_seconds", json_gpu_seconds(time.held_by_others)},
                                    {"idle_gpu_seconds", json_gpu_seconds(time.idle)},
                                    {"out_of_service_gpu_seconds", json_gpu_seconds(time.out_of_service)},
                                    {"charged_gpu_seconds", json_gpu_seconds(time.charged)}});
  }
  return {{"ok", verification.fault_count == 0},
          {"jobs", verification.jobs},
          {"runs", verification.runs},
          {"clusters", std::move(clusters)},
          {"fault_count", verification.fault_count},
          {"faults", json_strings(verification.faults)}};
}

void install_store_routes(Router& router, Tasks& tasks, const StoreAddress& store, const std::filesystem::path& state) {
  router.get("/v1/store/verification", Allow::administrators,
             tasks.begins([&tasks, &store](const Context& context, const Request& /*request*/, const Reply& reply) {
               send_verification(tasks, store.is_postgres(), context, reply);
             }));
  router.get("/v1/store/backup", Allow::administrators,
             [&tasks, &store, draft = state / "backup.draft", one_at_a_time = std::make_shared<std::mutex>()](
                 const Request& request, const Reply& reply) {
               // It holds every job's environment.
               if (request.caller.read_only)
                 throw HttpError{HttpStatus::forbidden, "a read-only token may not take a backup"};
               tasks.work(reply, [&tasks, &store, draft, one_at_a_time, reply](Database& db) {
                 const std::scoped_lock lock{*one_at_a_time};
                 send_backup(tasks, db, store, draft, reply);
               });
             });
}

}  // namespace bursar
