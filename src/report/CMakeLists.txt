sprof_component(report USES base histogram profile
                       LIBRARIES nlohmann_json::nlohmann_json ${CURSES_LIBRARIES})

# The HTML report's markup, style and scripts become string constants. Scripts run in this order.
function(read_page_files variable)
  foreach(name ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/page/${name})
    file(READ html/page/${name} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
read_page_files(page_body body.html)
read_page_files(page_style style.css)
read_page_files(page_script data.js frames.js flame.js tables.js main.js)
configure_file(html/page/files.hpp.in generated/page_files.hpp @ONLY)
target_include_directories(sprof_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# curses.h defines macros that must not reach other files.
set_source_files_properties(top/live_screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
