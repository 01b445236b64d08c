#include "store/backup.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/core.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "cli/client/client.hpp"
#include "cli/framework/output.hpp"
#include "cli/server_commands/named_store.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/text.hpp"
#include "os/fd.hpp"
#include "server/serve.hpp"
#include "store/verification.hpp"

namespace bursar {
namespace {

std::filesystem::path backup_file(const Arguments& arguments) {
  std::filesystem::path file = arguments.value("FILE").value_or(".");
  if (std::filesystem::is_directory(file)) {
    file /= fmt::format("bursar-{:%Y%m%dT%H%M%SZ}.db", fmt::gmtime(std::time(nullptr)));
  }
  if (std::filesystem::exists(file)) {
    throw InputError{fmt::format("{} exists, and a backup replaces nothing: choose a new name", file.string())};
  }
  return file.lexically_normal();
}

Fd create_backup_draft(const std::filesystem::path& draft) {
  try {
    return open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  } catch (const std::system_error& error) {
    throw InputError{fmt::format("cannot write in {} ({}): choose another place",
                                 std::filesystem::absolute(draft).parent_path().string(), error.code().message())};
  }
}

void download_backup(const Client& client, const Fd& draft) {
  std::size_t received = 0;
  ApiReply reply = client.stream({.target = "/v1/store/backup", .timeout = {}}, [&](std::string_view bytes) {
    write_all(draft.get(), bytes);
    received += bytes.size();
  });
  if (reply.headers["bursar-backup-bytes"] != std::to_string(received)) {
    throw std::runtime_error{"the server sent only part of the backup; try again"};
  }
}

}  // namespace

int run_backup(const Arguments& arguments) {
  const std::filesystem::path file = backup_file(arguments);
  const std::filesystem::path draft = fmt::format("{}.{}.draft", file.string(), ::getpid());
  const Fd opened = create_backup_draft(draft);
  try {
    if (const std::optional<StoreAddress> address = named_store(arguments)) {
      const auto store = open_existing_store(*address);
      store->snapshot([&] { write_backup(*store, *address, draft); });
    } else {
      download_backup(Client{arguments}, opened);
    }
    publish_file(draft, file);
  } catch (...) {
    std::filesystem::remove(draft);
    throw;
  }
  print_answer(arguments, json::object{{"file", file.string()}, {"bytes", std::filesystem::file_size(file)}},
               [&](const JsonFields& /*answer*/) { return fmt::format("{}\n", file.string()); });
  return 0;
}

int run_restore(const Arguments& arguments) {
  const std::filesystem::path file = arguments.at("FILE");
  const StoreAddress address = named_store(arguments).value_or(StoreAddress::of("", default_state_folder()));
  const Verification found = verify_store(*open_existing_store({.file = file}), /*is_postgres=*/false);
  // One with faults may still be the best that there is.
  if (found.fault_count > 0) {
    print_note(fmt::format("the backup has {}; `bursar verify` lists them", counted(found.fault_count, "fault")));
  }
  if (!address.is_postgres()) make_state_folder(std::filesystem::absolute(address.file).parent_path());
  restore_backup(file, address, arguments.has("latest") ? BackupAge::latest : BackupAge::unknown);
  fmt::print("Restored {} to {}.\n", counted(found.jobs, "job"), address.describe());
  if (!arguments.has("latest")) {
    fmt::print(
        "Every token has been revoked. Jobs that may have run since the backup will be held; `bursar jobs` shows "
        "them.\n");
  }
  return 0;
}

}  // namespace bursar
