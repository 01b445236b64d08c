#pragma once

#include <curl/curl.h>

#include "os/shared_library.hpp"

namespace bursar {

inline constexpr const char* kLibcurl = "libcurl.so.4";

BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_cleanup);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_escape);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_getinfo);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_init);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_perform);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_recv);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_reset);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_send);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_setopt);
BURSAR_LOAD_ON_USE(kLibcurl, curl_easy_strerror);
BURSAR_LOAD_ON_USE(kLibcurl, curl_free);
BURSAR_LOAD_ON_USE(kLibcurl, curl_global_init);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_add_handle);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_cleanup);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_info_read);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_init);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_perform);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_poll);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_remove_handle);
BURSAR_LOAD_ON_USE(kLibcurl, curl_multi_wakeup);
BURSAR_LOAD_ON_USE(kLibcurl, curl_slist_append);
BURSAR_LOAD_ON_USE(kLibcurl, curl_slist_free_all);
BURSAR_LOAD_ON_USE(kLibcurl, curl_url);
BURSAR_LOAD_ON_USE(kLibcurl, curl_url_cleanup);
BURSAR_LOAD_ON_USE(kLibcurl, curl_url_get);
BURSAR_LOAD_ON_USE(kLibcurl, curl_url_set);

}  // namespace bursar
