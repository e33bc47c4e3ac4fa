# For `lingraft compare --methods single`: the text and the steps of multi30k-m2.yaml's episode,
# with no base to build on. For MULTI30K and the corpus's terms, see multi30k.yaml.
model: single

base:
  architecture: m2
  size: {width: 128, feed_forward: 512, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 2000
  training: {max_steps: 600, batch_tokens: 600, learning_rate: 0.004, validate_every: 200}
  corpora:
    - languages: [en, cs]
      train: ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
      part: [3, 3]
