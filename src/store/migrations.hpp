#pragma once

#include "store/database.hpp"

namespace bursar {

// The format that this build writes: the number of its last migration.
int newest_format();

// Zero for an empty database. Throws InputError for a store that a newer bursar wrote.
int stored_format(Database& db);

// Runs the migrations after one format and up to another, and neither records nor commits that.
void define_tables(Database& db, int from, int to);

// Brings the store to the given format in one transaction, and commits it.
void migrate(Database& db, int format = newest_format());

}  // namespace bursar
