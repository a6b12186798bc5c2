goal: Make the word statistics fast.
guards: [node --test words.test.mjs]
items:
  - id: speed
    do: Make countWords in words.mjs faster, with the same results.
    metric:
      run: node benchmark.mjs
      direction: minimize
      repeat: 5
