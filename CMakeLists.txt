# What a wheel holds beside the Python packages: the kernels and the built front end.
cmake_minimum_required(VERSION 3.25)
project(hearth LANGUAGES CXX)

option(HEARTH_FRONTEND "Build the front end too (./run builds it in place instead)" ON)

add_subdirectory(kernels)

if(HEARTH_FRONTEND)
  find_program(NPM npm)
  if(NOT NPM)
    message(FATAL_ERROR "Building Hearth's front end needs Node.js 20.19+ or 22.12+, with npm.")
  endif()

  # Built in a copy, which leaves the checkout's node_modules and its own build alone.
  set(frontend "${PROJECT_BINARY_DIR}/frontend")
  file(REMOVE_RECURSE "${frontend}" "${PROJECT_BINARY_DIR}/chatapp")
  file(COPY frontend/ DESTINATION "${frontend}" PATTERN node_modules EXCLUDE)
  add_custom_target(build_frontend ALL
    COMMAND "${NPM}" ci --include=dev --prefer-offline --no-audit --no-fund
    COMMAND "${NPM}" run build
    WORKING_DIRECTORY "${frontend}"
    COMMENT "Building the front end"
    VERBATIM)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/chatapp/static/app" DESTINATION chatapp/static)
endif()
