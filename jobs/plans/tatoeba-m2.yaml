# For `lingraft compare --methods shared,m2`: nine languages, to and from English, on a network that
# is too small for them all. For TATOEBA and the corpus's terms, see tatoeba.yaml.
model: nine

base:
  architecture: m2
  size: {width: 64, feed_forward: 256, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 3000
  length_penalty: 0.6
  training: {max_steps: 1000, batch_tokens: 700, learning_rate: 0.006, validate_every: 500}
  corpora:
    - languages: [en, ar]
      train: ${TATOEBA:-tatoeba}/en-ar/train
      valid: ${TATOEBA:-tatoeba}/en-ar/val
      test: ${TATOEBA:-tatoeba}/en-ar/test
    - languages: [en, de]
      train: ${TATOEBA:-tatoeba}/en-de/train
      valid: ${TATOEBA:-tatoeba}/en-de/val
      test: ${TATOEBA:-tatoeba}/en-de/test
    - languages: [en, el]
      train: ${TATOEBA:-tatoeba}/en-el/train
      valid: ${TATOEBA:-tatoeba}/en-el/val
      test: ${TATOEBA:-tatoeba}/en-el/test
    - languages: [en, es]
      train: ${TATOEBA:-tatoeba}/en-es/train
      valid: ${TATOEBA:-tatoeba}/en-es/val
      test: ${TATOEBA:-tatoeba}/en-es/test
    - languages: [en, fr]
      train: ${TATOEBA:-tatoeba}/en-fr/train
      valid: ${TATOEBA:-tatoeba}/en-fr/val
      test: ${TATOEBA:-tatoeba}/en-fr/test
    - languages: [en, it]
      train: ${TATOEBA:-tatoeba}/en-it/train
      valid: ${TATOEBA:-tatoeba}/en-it/val
      test: ${TATOEBA:-tatoeba}/en-it/test
    - languages: [en, ja]
      train: ${TATOEBA:-tatoeba}/en-ja/train
      valid: ${TATOEBA:-tatoeba}/en-ja/val
      test: ${TATOEBA:-tatoeba}/en-ja/test
    - languages: [en, uk]
      train: ${TATOEBA:-tatoeba}/en-uk/train
      valid: ${TATOEBA:-tatoeba}/en-uk/val
      test: ${TATOEBA:-tatoeba}/en-uk/test

gate: {min_bleu: 2, max_off_target: 10}
