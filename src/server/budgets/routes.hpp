#pragma once

namespace bursar {

class Server;

void add_budget_listing_routes(Server& server);
void add_budget_editing_routes(Server& server);
void add_budget_history_routes(Server& server);
void add_default_budget_routes(Server& server);
void add_loan_routes(Server& server);
void add_share_request_routes(Server& server);
void add_report_routes(Server& server);
void add_whatif_route(Server& server);

}  // namespace bursar
