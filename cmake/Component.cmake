# A component is a folder with one job: every source file below it, as the library sprof_NAME.
function(sprof_component name)
  cmake_parse_arguments(PARSE_ARGV 1 component "" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM component_USES PREPEND sprof_)
  add_library(sprof_${name} STATIC ${sources})
  target_link_libraries(sprof_${name} PUBLIC ${component_USES} PRIVATE ${component_LIBRARIES})
endfunction()
