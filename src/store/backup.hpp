#pragma once

// A backup is a SQLite store in one file, whichever database it came from. So it also moves a store between the two.

#include <cstdint>
#include <filesystem>
#include <functional>

#include "store/open.hpp"

namespace bursar {

// Call it inside a snapshot of `store`, which is at `address`. Replaces `file`, and only its owner may read it.
void write_backup(Database& store, const StoreAddress& address, const std::filesystem::path& file);

// Whether the store went on after its backup was taken. If it may have, tokens may have been revoked and jobs run.
enum class BackupAge : std::uint8_t { unknown, latest };

// Into a store that is missing or empty, whole or not at all. Throws InputError for any other.
// `vet` sees the copy before it is committed, and may change it or throw.
void restore_backup(const std::filesystem::path& file, const StoreAddress& address, BackupAge age,
                    const std::function<void(Database&)>& vet = {});

// For a store that has lost some of its past, and so perhaps a revocation.
void drop_all_tokens(Database& db);

// For reading a store or a backup from outside a server. Throws InputError if it is missing, empty or too new.
std::unique_ptr<Database> open_existing_store(const StoreAddress& address);

// Gives a finished file its name, and makes both durable.
void publish_file(const std::filesystem::path& draft, const std::filesystem::path& file);

}  // namespace bursar
