# Try it in an empty folder: ckpt plan run tidy.yaml
name: tidy
steps:
  - name: generate
    run: printf '%s\n' pear apple fig apple > fruit.txt
  - name: polish
    parallel:
      - name: format
        steps: [{run: sort -u -o fruit.txt fruit.txt}]
      - name: docs
        steps:
          - run: mkdir -p docs
          - name: index
            run: ls *.txt | tee docs/index.txt
            timeout: 5m
