# `cmake --build build --target package` makes build/sprof_VERSION_amd64.deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The sprof authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that needs no rebuild or preload")
set(CPACK_PACKAGE_DESCRIPTION
    "sprof starts a program or attaches to it, and shows where its time goes,
how often each function is called and which lines ran.")
# Debian's libc-devtools owns /usr/bin/sprof, and manpages owns /usr/share/man/man1/sprof.1.gz.
set(CPACK_PACKAGING_INSTALL_PREFIX /usr/local)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Loaded only for --debuginfod, so dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1 | libdebuginfod1t64")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
