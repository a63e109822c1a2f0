# Turns the kernel's headers into the lists that arch/x86/syscalls.cpp includes.
foreach(bits 32 64)
  find_file(UNISTD_${bits} asm/unistd_${bits}.h REQUIRED)
  file(STRINGS ${UNISTD_${bits}} lines REGEX "^#define __NR_")
  list(TRANSFORM lines REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "names->at(\\2) = \"\\1\"")
  string(REPLACE ";" ";\n" statements "${lines};")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/syscall_names_${bits}.inc
       CONTENT "${statements}")
endforeach()
target_include_directories(sprof_arch PRIVATE ${PROJECT_BINARY_DIR}/generated)
