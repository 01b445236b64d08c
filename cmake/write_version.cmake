# Run at each build. It rewrites OUTPUT only when the commit has changed, so nothing else is compiled again.

set(commit "unknown commit")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -c safe.directory=${SOURCE} -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE described OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(described)
    set(commit ${described})
  endif()
endif()

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "os/version.hpp"

std::string_view bursar::version_text() { return "@VERSION@ (@commit@)"; }
]])
