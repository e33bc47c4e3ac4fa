# multi30k.yaml with the retention of the paper: old directions run on the pruned model.
# In a store where that plan has run, this one reuses its base and its probe.
model: captions

base:
  size: tiny
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 2400}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test}
      - {languages: [de, cs], valid: *valid, test: *test} # no train: scored zero-shot
    retention: pruned
    b: 25
    probe: {max_steps: 700}
    training: {max_steps: 900}

gate: {min_bleu: 20, max_forgetting: 0.5, max_off_target: 10}
