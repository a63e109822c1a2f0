find_package(nlohmann_json REQUIRED)

sprof_room(report USES base histogram profile LIBRARIES nlohmann_json::nlohmann_json)
