bursar_test(core_tests bursar_sim)
