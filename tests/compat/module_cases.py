"""`tf.Module`, audio, warping, two optimisers, and smaller names of contrib."""

import tempfile

from tests.programs.library_cases import module
from tests.recorded import initialize, sample


def case_module(tf):
    class DensePart(tf.Module):
        @tf.Module.with_name_scope
        def __call__(self):
            self.w, self.b = tf.Variable(1.0, name="w"), tf.Variable(2.0, False, name="b")
            return self

    whole = tf.Module("whole")
    whole.parts = {"y": DensePart()(), "x": [DensePart()()]}
    whole.again, whole.z, whole.layer = whole.parts["y"], tf.Variable(3.0), tf.keras.layers.Dense(1)
    whole.layer.build([1, 2])
    with tf.Session() as session, tempfile.TemporaryDirectory() as folder:
        initialize(tf, session)
        saved = tf.train.list_variables(tf.train.Checkpoint(m=whole).save(folder + "/a"))
    lists = [whole.variables, whole.trainable_variables, whole.submodules]
    return [[x.name for x in each] for each in lists], [
        x for x, _ in saved if "VARIABLE_VALUE" in x
    ]


def case_audio(tf):
    speech = module(tf, "contrib.framework.python.ops.audio_ops")
    wav = tf.audio.encode_wav(sample("sound", 40, 2) * 2.2, 8000)
    sound = tf.audio.decode_wav(wav, 1, 48)
    spectra = speech.audio_spectrogram(sound.audio, 32, 16, True)
    with tf.Session() as session:
        return session.run([wav, spectra, speech.mfcc(spectra, sound.sample_rate, 3000, 20, 4, 3)])


def case_warping(tf):
    images, flow = (
        tf.constant(sample("images", 2, 3, 4, 2)),
        tf.constant(sample("flow", 2, 3, 4, 2)),
    )
    warped = tf.contrib.image.dense_image_warp(images, flow * 3)
    read = tf.contrib.resampler.resampler(images, flow[:, 0] * 7 + 1.5)
    with tf.Session() as session:
        return session.run([[y, tf.gradients(y * y, [images, flow])] for y in (warped, read)])


def case_optimizers(tf):
    opt, w = tf.contrib.opt, tf.get_variable("w", [3, 2])
    loss = tf.reduce_sum(tf.square(w * tf.get_variable("bias", [2]) - 1))
    loss += tf.reduce_sum(tf.square(tf.gather(tf.get_variable("table", [3]), [1])))
    inner = opt.LARSOptimizer(0.1, 0.8, 0.1, 0.5, skip_list=["bias"], use_nesterov=True)
    averaged = opt.MovingAverageOptimizer(inner, 0.5)
    step = averaged.minimize(loss)
    with tf.Session() as session, tempfile.TemporaryDirectory() as folder:
        initialize(tf, session)
        for x in tf.global_variables():
            x.load(sample(x.name, *x.shape.as_list()), session)
        for _ in range(3):
            session.run(step)
        path = averaged.swapping_saver().save(session, folder + "/a")
        return {x: tf.train.load_variable(path, x) for x, _ in tf.train.list_variables(path)}


def case_train(tf):
    training, w = tf.contrib.training, tf.Variable(3.0)
    step = training.create_train_op(w * w, tf.train.GradientDescentOptimizer(0.1))
    with tempfile.TemporaryDirectory() as folder:
        loss = training.train(step, folder, hooks=[tf.train.StopAtStepHook(3)])
        return loss, tf.train.load_variable(folder, "global_step")


def case_small_names(tf):
    contrib, x = tf.contrib, tf.constant(sample("x", 8))
    found = [contrib.signal.frame(x, 4, 2), contrib.nn.nth_element(x, 2)]
    found += [tf.gradients(contrib.layers.scale_gradient(x, 3.0) * x, x)]
    found += [contrib.stateless.stateless_random_uniform([2], [1, 2])]
    with tf.Session() as session:
        return session.run(found), contrib.slim.real_valued_column("x").name
