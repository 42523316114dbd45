# CPack runs this on the staged files, to add and move what Debian's policy asks for.
set(ENV{LC_ALL} C)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)

function(compress file)
  execute_process(COMMAND gzip -9nf ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(READ ${CMAKE_CURRENT_LIST_DIR}/copyright copyright)
foreach(library libcli11-dev libfast-float-dev libprotozero-dev libxsimd-dev libxxhash-dev
    nlohmann-json3-dev rapidjson-dev)
  set(notice "Its notice was not installed where this package was built.\n")
  if(EXISTS /usr/share/doc/${library}/copyright)
    file(READ /usr/share/doc/${library}/copyright notice)
  endif()
  string(APPEND copyright "\n==== ${library}\n\n${notice}")
endforeach()

foreach(component ${CPACK_COMPONENTS_ALL})
  string(TOUPPER CPACK_DEBIAN_${component}_PACKAGE_NAME package)
  set(share ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share)
  set(doc ${share}/doc/${${package}})

  file(WRITE ${doc}/copyright "${copyright}")
  file(WRITE ${doc}/changelog "deepwood (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * See CHANGELOG.md, in the package deepwood.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
  compress(${doc}/changelog)
  file(REMOVE ${doc}/LICENSE)

  if(EXISTS ${share}/man)
    compress(${share}/man/man1/deepwood.1)
    file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  endif()
  if(component STREQUAL sqlite)
    file(WRITE ${share}/lintian/overrides/${${package}}
      "# Nothing links it. SQLite loads it by name, from the system's search path.
sharedobject-in-library-directory-missing-soname\n")
  endif()
  execute_process(COMMAND chmod -R go=u-w ${CPACK_TEMPORARY_DIRECTORY}/${component}
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
