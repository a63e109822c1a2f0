sprof_component(report USES base histogram profile
                       LIBRARIES nlohmann_json::nlohmann_json ${CURSES_LIBRARIES})

# The HTML report's markup, style and scripts become string constants.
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
# A page can load no other file, so its modules are joined into one, each after those it imports.
read_page_files(page_script
  model/packing.js model/memo.js model/data.js model/format.js model/rows.js model/offers.js
  model/threads.js model/track_list.js model/shape.js model/costs.js model/durations.js
  model/recount.js model/calls.js model/run_part.js model/stacks.js model/change.js model/search.js
  model/locks.js model/command.js model/selected.js
  address.js state.js
  views/dom.js views/palette.js views/table.js views/cells.js views/function_columns.js
  views/call_columns.js views/actions.js views/header.js views/controls.js views/tracks.js
  views/range.js views/timeline.js views/flame_layout.js views/chart_layout.js views/flame_canvas.js
  views/flame.js views/call_tree.js views/graph.js views/search_box.js views/source.js
  views/distribution.js views/neighbours.js views/details.js views/list_kinds.js views/lists.js
  views/keys.js main.js)
string(REGEX REPLACE "\nimport [^;]*;" "" page_script "${page_script}")
string(REPLACE "\nexport " "\n" page_script "${page_script}")
configure_file(html/page/files.cpp.in page_files.cpp @ONLY)
target_sources(sprof_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# curses.h defines macros that must not reach other files.
set_source_files_properties(top/live_screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
