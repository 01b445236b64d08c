bursar_test(os_test bursar_os)
