file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sprof ${sources})
target_compile_definitions(sprof PRIVATE SPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(sprof PRIVATE sprof_record sprof_formats sprof_report CLI11::CLI11
                                    Threads::Threads)
