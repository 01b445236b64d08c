#include "store/open.hpp"

#include "formats/input_error.hpp"

namespace bursar {

StoreAddress StoreAddress::of(std::string_view database, const std::filesystem::path& state,
                              const std::filesystem::path& folder) {
  if (database.empty()) return {.file = state / "bursar.db"};
  if (database.starts_with("postgres://") || database.starts_with("postgresql://")) {
    return {.postgres_url = std::string{database}};
  }
  for (const std::string_view scheme : {"sqlite://", "sqlite:"}) {
    if (database.starts_with(scheme) && database.size() > scheme.size()) {
      if (database[scheme.size()] == '~')
        throw InputError{"only a shell knows what ~ stands for; write the path in full"};
      return {.file = std::filesystem::absolute(folder / database.substr(scheme.size()))};
    }
  }
  throw InputError{"the database must be given as postgres://USER@HOST/NAME or sqlite:PATH"};
}

std::string StoreAddress::describe() const {
  if (!is_postgres()) return file.string();
  // A password may stand before the host or among the options.
  std::string_view rest = postgres_url;
  rest.remove_prefix(rest.find("://") + 3);
  const std::size_t at = rest.substr(0, rest.find('/')).rfind('@');
  if (at != std::string_view::npos) rest.remove_prefix(at + 1);
  return "postgres://" + std::string{rest.substr(0, rest.find('?'))};
}

std::unique_ptr<Database> open_database(const StoreAddress& address, StoreAccess access) {
  return address.is_postgres() ? open_postgres(address.postgres_url, access) : open_sqlite(address.file, access);
}

}  // namespace bursar
