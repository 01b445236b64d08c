#pragma once

namespace bursar {

class Router;

// GET / and /assets/: the dashboard's own files, which hold no data and so need no token.
void install_static_files(Router& router);

}  // namespace bursar
