#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/framework/command.hpp"

namespace bursar {

struct Candidate {
  std::string word;
  std::string description;
};

// What may stand in the place of a command line's last word.
struct Completion {
  std::string typed;  // That word, less any "--option=".
  std::vector<Candidate> candidates;
  Completes more = Completes::nothing;  // What only the shell or the server can list.
  Arguments options;                    // Those typed so far, so that the same server is asked.
};

// `words` follow "bursar", and the last is the one under the cursor.
Completion complete(const Command& root, std::span<const std::string> words);

// Each hands the words to `bursar completion SHELL -- WORDS`, so it never falls behind the program. The answer is a
// line with "words", "files" or "folders", then one for each candidate: the word, a tab and its description.
std::string_view completion_script(std::string_view shell);

}  // namespace bursar
