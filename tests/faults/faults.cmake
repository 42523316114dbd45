deepwood_test(faults deepwood_api random_model)
# The calls that system_faults.cpp stands in front of.
foreach(symbol _Znwm _Znam _ZnwmSt11align_val_t mmap pread write)
  target_link_options(test_faults PRIVATE LINKER:--wrap=${symbol})
endforeach()
