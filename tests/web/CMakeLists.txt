bursar_test(web_tests bursar_web)
