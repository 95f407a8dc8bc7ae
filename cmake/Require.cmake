# Finding dependencies. A missing one is reported with the Debian package that holds it.

function(fail_without what debian_package)
  file(STRINGS ${PROJECT_SOURCE_DIR}/tools/packages.txt packages REGEX " build$")
  list(TRANSFORM packages REPLACE " .*" "")
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Runnel needs ${what}. On Debian and Ubuntu it is in the package ${debian_package}.\n"
                      "These are the packages that every build needs:\n  sudo apt-get install ${packages}")
endfunction()

# Further arguments go to find_package.
macro(require_package name debian_package)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    fail_without(${name} ${debian_package})
  endif()
endmacro()

function(require_header variable header debian_package)
  find_path(${variable} ${header})
  if(NOT ${variable})
    fail_without(${header} ${debian_package})
  endif()
endfunction()

function(require_program variable name debian_package)
  find_program(${variable} ${name})
  if(NOT ${variable})
    fail_without(${name} ${debian_package})
  endif()
endfunction()

# Further arguments are the names that the library may have.
function(require_library variable debian_package)
  find_library(${variable} NAMES ${ARGN})
  if(NOT ${variable})
    fail_without(lib${ARGV2} ${debian_package})
  endif()
endfunction()
