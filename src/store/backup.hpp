#pragma once

// A backup is a SQLite store in one file, whichever database it came from. So it also moves a store between the two.

#include <filesystem>

#include "store/open.hpp"

namespace bursar {

// Call it inside a snapshot of `store`, which is at `address`. Replaces `file`, and only its owner may read it.
void write_backup(Database& store, const StoreAddress& address, const std::filesystem::path& file);

// Into a store that is missing or empty, whole or not at all. Throws InputError for any other.
void restore_backup(const std::filesystem::path& file, const StoreAddress& address);

// For reading a store or a backup from outside a server. Throws InputError if it is missing, empty or too new.
std::unique_ptr<Database> open_existing_store(const StoreAddress& address);

// Gives a finished file its name, and makes both durable.
void publish_file(const std::filesystem::path& draft, const std::filesystem::path& file);

}  // namespace bursar
