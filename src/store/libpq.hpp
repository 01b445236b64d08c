#pragma once

#include <libpq-fe.h>

#include "os/shared_library.hpp"

namespace bursar {

inline constexpr const char* kLibpq = "libpq.so.5";

BURSAR_LOAD_ON_USE(kLibpq, PQclear);
BURSAR_LOAD_ON_USE(kLibpq, PQcmdStatus);
BURSAR_LOAD_ON_USE(kLibpq, PQcmdTuples);
BURSAR_LOAD_ON_USE(kLibpq, PQconnectdbParams);
BURSAR_LOAD_ON_USE(kLibpq, PQconsumeInput);
BURSAR_LOAD_ON_USE(kLibpq, PQerrorMessage);
BURSAR_LOAD_ON_USE(kLibpq, PQfinish);
BURSAR_LOAD_ON_USE(kLibpq, PQflush);
BURSAR_LOAD_ON_USE(kLibpq, PQgetResult);
BURSAR_LOAD_ON_USE(kLibpq, PQgetisnull);
BURSAR_LOAD_ON_USE(kLibpq, PQgetlength);
BURSAR_LOAD_ON_USE(kLibpq, PQgetvalue);
BURSAR_LOAD_ON_USE(kLibpq, PQisBusy);
BURSAR_LOAD_ON_USE(kLibpq, PQntuples);
BURSAR_LOAD_ON_USE(kLibpq, PQresultStatus);
BURSAR_LOAD_ON_USE(kLibpq, PQsendPrepare);
BURSAR_LOAD_ON_USE(kLibpq, PQsendQuery);
BURSAR_LOAD_ON_USE(kLibpq, PQsendQueryPrepared);
BURSAR_LOAD_ON_USE(kLibpq, PQsetNoticeProcessor);
BURSAR_LOAD_ON_USE(kLibpq, PQsetnonblocking);
BURSAR_LOAD_ON_USE(kLibpq, PQsocket);
BURSAR_LOAD_ON_USE(kLibpq, PQstatus);

}  // namespace bursar
