# A room is a folder with one job: every source file below it, as the library sprof_NAME.
function(sprof_room name)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM room_USES PREPEND sprof_)
  add_library(sprof_${name} STATIC ${sources})
  target_link_libraries(sprof_${name} PUBLIC ${room_USES} PRIVATE ${room_LIBRARIES})
endfunction()
