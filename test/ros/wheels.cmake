# The ROS wheels export include folders of the machine that built them, and CMake refuses folders that are missing.
function(drop_missing_include_folders)
  get_directory_property(targets IMPORTED_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    if(folders)
      list(FILTER folders EXCLUDE REGEX "/python/cp3[0-9]+-cp3")
      set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL drop_missing_include_folders)

# Most of the time goes on reading the same C++ headers for each message, so a library is compiled as one file.
# Not the plain C, whose files give their private data the same names, nor C++ introspection, whose order matters.
function(compile_each_library_at_once)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_typesupport_")
  list(FILTER targets EXCLUDE REGEX "introspection_cpp$")
  if(targets)
    set_target_properties(${targets} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 COMPILE_FLAGS -w)
  endif()
endfunction()

cmake_language(DEFER CALL compile_each_library_at_once)
