//! Job specs: a refusal says why, and a valid spec is stored and read back the same.
#![no_main]

use wire::spec::JobSpec;
use wire::valid::ValidSpec;

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let checked = JobSpec::read(json).and_then(|spec| {
        // A stored job is drawn whether or not its spec is still valid.
        let _ = spec.output();
        Ok((spec.validate()?, spec))
    });
    match checked {
        Ok((valid, spec)) => {
            assert!(spec.worker_ranks() > 0);
            assert!(!spec.display_name().contains(char::is_control));
            let stored = serde_json::to_vec(&spec).unwrap();
            assert_eq!(JobSpec::read(&stored).unwrap(), spec);
            serde_json::from_slice::<ValidSpec>(&serde_json::to_vec(&valid).unwrap()).unwrap();
        }
        Err(error) => assert!(!error.message.is_empty()),
    }
});
