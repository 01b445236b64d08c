#include "formats/history/accounts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "formats/csv_reader.hpp"
#include "formats/history/history.hpp"
#include "formats/history/slurm_table.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::string_view kRootAccount = "root";
constexpr std::int64_t kUseParentShare = 0x7FFF'FFFF;  // How a dump spells "parent".
constexpr std::string_view kSharesAdvice =
    "run `sshare -a -P`, or `sacctmgr show assoc -P format=Cluster,Account,ParentName,User,Share`";
constexpr auto kAccountTitles = std::to_array<std::string_view>(
    {"account", "user", "share", "shares", "fairshare", "rawshares", "parname", "parentname", "cluster"});

struct Association {
  std::string cluster;
  std::string account;
  std::string parent;
  std::string user;
  std::optional<std::int64_t> share = 1;
};

std::optional<std::int64_t> share_in(std::string_view text) {
  if (text.empty()) return 1;
  if (same_ignoring_case(text, "parent")) return std::nullopt;
  const std::int64_t share = parse_integer(text, 0, std::int64_t{1} << 32U);
  return share == kUseParentShare ? std::nullopt : std::optional{share};
}

std::vector<Association> read_association_table(TextSource source) {
  const std::string file = source.name();
  SlurmTable table{std::move(source), {.known_titles = kAccountTitles, .command = kSharesAdvice}};
  const auto account = table.column({"account"});
  // sshare's FairShare is a factor of priority, where sacctmgr's is the share.
  const bool from_sshare = table.column({"normshares", "rawusage", "effectvusage"}).has_value();
  const auto share = table.column({"rawshares", "share", "shares", from_sshare ? "rawshares" : "fairshare"});
  if (!account || !share) table.refuse("it needs the columns Account, and Share or RawShares");
  const auto parent = table.column({"parentname", "parname"});
  const auto user = table.column({"user"});
  const auto cluster = table.column({"cluster"});

  std::vector<Association> found;
  std::vector<std::pair<std::size_t, std::string>> above;  // With their indentations.
  while (table.next([&](std::size_t line) {
    throw InputError{fmt::format("{}:{}: this line does not have the file's columns; {}", file, line, kSharesAdvice)};
  })) {
    Association row{
        .cluster = clean_name(table.whole_or_cut(cluster)),
        .account = lowercase(clean_name(table.cell(account))),
        .parent = lowercase(clean_name(table.cell(parent))),
        .user = clean_name(table.whole_or_cut(user)),
        .share = about(fmt::format("{}:{}", file, table.line()), [&] { return share_in(table.cell(share)); })};
    if (row.account.empty()) continue;
    if (row.user.empty()) {
      const std::size_t depth = table.indentation(account);
      while (!above.empty() && above.back().first >= depth) above.pop_back();
      if (!parent && !above.empty()) row.parent = above.back().second;
      above.emplace_back(depth, row.account);
    }
    found.push_back(std::move(row));
  }
  return found;
}

// SlurmAccount - 'evals':Description='a: b':Fairshare=20
std::vector<std::string> dump_entries(std::string_view text) {
  std::vector<std::string> entries(1);
  char quote = 0;
  for (const char letter : text) {
    if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (quote == 0 && letter == ':') {
      entries.emplace_back();
    } else {
      entries.back() += letter;
    }
  }
  return entries;
}

std::vector<Association> read_association_dump(TextSource source) {
  std::vector<Association> found;
  std::string cluster;
  std::string parent{kRootAccount};
  std::string_view line;
  for (std::size_t number = 1; source.next_line(line); ++number) {
    const std::size_t dash = line.find('-');
    if (dash == std::string_view::npos) continue;
    const std::string kind = lowercase(trimmed(line.substr(0, dash)));
    const std::vector<std::string> entries = dump_entries(line.substr(dash + 1));
    const std::string name = clean_name(entries.front());
    if (kind == "cluster") cluster = name;
    if (kind == "parent") parent = lowercase(name);
    if (kind != "account" && kind != "user") continue;
    found.push_back(kind == "user" ? Association{.cluster = cluster, .account = parent, .user = name}
                                   : Association{.cluster = cluster, .account = lowercase(name), .parent = parent});
    for (const std::string_view entry : entries) {
      if (!lowercase(entry).starts_with("fairshare=")) continue;
      found.back().share = about(fmt::format("{}:{}", source.name(), number),
                                 [&] { return share_in(trimmed(entry.substr(entry.find('=') + 1))); });
    }
  }
  return found;
}

// A real account of such a name has users or children.
bool is_row_of_totals(const Association& row, const std::vector<Association>& rows) {
  return labels_totals(row.account) && std::ranges::none_of(rows, [&](const Association& other) {
           return other.parent == row.account || (other.account == row.account && !other.user.empty());
         });
}

}  // namespace

Accounts read_accounts(TextSource source, std::string_view cluster) {
  const std::string file = source.name();
  const std::string beginning = "\n" + lowercase(source.peek(std::size_t{1} << 16U));
  const bool is_dump = beginning.contains("\nparent - ") || beginning.contains("\ncluster - ");
  const std::vector<Association> rows =
      is_dump ? read_association_dump(std::move(source)) : read_association_table(std::move(source));
  if (rows.empty()) throw InputError{fmt::format("{} lists no account; {}", file, kSharesAdvice)};
  if (std::ranges::count(rows, cluster, &Association::cluster) == 0) cluster = rows.front().cluster;

  Accounts accounts{.has_parents = std::ranges::any_of(rows, [](const auto& row) { return !row.parent.empty(); })};
  for (const Association& row : rows) {
    if (row.cluster != cluster || is_row_of_totals(row, rows)) continue;
    SlurmAccount& account = accounts.by_name.try_emplace(row.account, SlurmAccount{.share = 1}).first->second;
    if (!row.user.empty()) {
      account.user_shares.emplace(row.user, row.share.value_or(1));
    } else {
      account.parent = row.parent == kRootAccount ? "" : row.parent;
      account.share = row.account == kRootAccount ? std::nullopt : row.share;
    }
  }
  return accounts;
}

}  // namespace bursar::history
