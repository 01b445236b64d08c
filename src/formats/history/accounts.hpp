#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "formats/text_source.hpp"

namespace bursar::history {

struct SlurmAccount {
  std::string parent;                 // Empty at the top.
  std::optional<std::int64_t> share;  // Empty for Slurm's "parent".
  std::map<std::string, std::int64_t> user_shares;
};

struct Accounts {
  std::map<std::string, SlurmAccount, std::less<>>
      by_name;              // "root" is one more at the top, for the jobs that name it.
  bool has_parents = true;  // Plain `sacctmgr show assoc` does not print them.
};

// Reads `sshare -a`, `sacctmgr show assoc` or `sacctmgr dump`. Where several clusters are listed, it takes `cluster`,
// or else the first. Accounts are named in lower case, since Slurm ignores theirs.
Accounts read_accounts(TextSource source, std::string_view cluster);

}  // namespace bursar::history
