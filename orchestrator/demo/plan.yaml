# The plan of `lingraft demo`, which writes this file anew each time: edit a copy.
# data/train stands for data/train.en, data/train.de and so on, one sentence to a line.
model: demo

base:
  # Enough for template phrases. For real text, write `size: tiny` (CPU), `base` or `big`, and
  # delete init_std, vocabulary_size and every training and probe line to get the defaults.
  size: {encoder_layers: 2, decoder_layers: 2, width: 128, feed_forward: 256, heads: 4}
  init_std: 0.08
  vocabulary_size: 1000
  corpora:
    - {languages: [en, de], train: data/train, valid: data/valid, test: data/test}
    - {languages: [en, fr], train: data/train, valid: data/valid, test: data/test}
  training: {max_steps: 450, batch_tokens: 500, learning_rate: 0.003}

episodes:
  - name: romanian
    corpora:
      - {languages: [en, ro], train: data/train, valid: data/valid, test: data/test}
      - {languages: [de, ro], valid: data/valid, test: data/test} # no train: scored zero-shot
    tune: {b: [5, 25, 75]}
    probe: {max_steps: 150}
    training: {max_steps: 250, batch_tokens: 500}

  - name: tamil
    corpora:
      - {languages: [en, ta], train: data/train, valid: data/valid, test: data/test}
    b: 50
    probe: {max_steps: 120}
    training: {max_steps: 250, batch_tokens: 500}

gate: {min_bleu: 40, max_forgetting: 0.5, max_off_target: 10}
