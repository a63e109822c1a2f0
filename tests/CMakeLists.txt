find_package(Catch2 REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit_tests ${unit_sources})
if(Catch2_VERSION_MAJOR LESS 3)
  target_sources(unit_tests PRIVATE unit/catch2_main.cpp)
  set_source_files_properties(unit/catch2_main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                              COMPILE_OPTIONS "-O0;-fno-sanitize=all")
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
endif()
# Optimising assertions takes far longer than running them.
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE SPROF_CATCH2_MAJOR=${Catch2_VERSION_MAJOR}
                                              SPROF_TEST_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
target_link_libraries(unit_tests PRIVATE sprof_calls sprof_coverage sprof_heap sprof_load sprof_worker)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES TIMEOUT 300)

file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file ${cli_tests})
  cmake_path(GET file STEM name)
  string(REPLACE test_ cli. name ${name})
  add_test(NAME ${name} COMMAND ${PYTEST} -q ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # Each case has a shorter limit of its own; see setup.cfg.
  set_tests_properties(${name} PROPERTIES TIMEOUT 2400 SKIP_RETURN_CODE 77
                                          ENVIRONMENT SPROF_BUILD=${PROJECT_BINARY_DIR})
endforeach()
# The longest start first, so that none is left running alone.
set_tests_properties(cli.harmless cli.sampling cli.faults PROPERTIES COST 100)
# It compares ticks, which come in elapsed time, with the CPU time of a target that has a CPU to itself.
set_tests_properties(cli.own_cost PROPERTIES RUN_SERIAL ON)
