//! The attributes of `phaseloop`. Use them through that crate, which documents them.

mod simulated;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::{Error, Ident, ItemFn, LitBool, ReturnType, Token, Type, parse::Parser};

/// Runs an `async fn`, and then the loop until nothing is alive.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    let run = quote! {{
        #[allow(unused_imports)]
        use ::phaseloop::__private::{AnyOutput as _, ResultOutput as _};
        ::phaseloop::__private::run_main(runtime, body, |output| {
            (&::phaseloop::__private::Output(output)).is_failure()
        })
    }};
    expand(options, item, Tokens::new(), run)
}

/// Makes a test of an `async fn`. The test ends when the function does.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    if simulated::is_asked_for(options.clone().into()) {
        let expanded = syn::parse(item.clone()).and_then(|function| simulated::expand(options.into(), function));
        return or_error_beside(item, expanded);
    }
    let attribute = quote!(#[::core::prelude::v1::test]);
    expand(options, item, attribute, quote!(runtime.block_on(body)))
}

fn expand(options: TokenStream, item: TokenStream, attribute: Tokens, run: Tokens) -> TokenStream {
    let expanded = syn::parse::<ItemFn>(item.clone()).and_then(|function| {
        let ItemFn { attrs, vis, mut sig, block } = function;
        if sig.asyncness.take().is_none() {
            return Err(Error::new_spanned(sig.fn_token, "this attribute needs an `async fn`"));
        }
        // Naming the output lets `?` in the body infer its conversion.
        let output = match &sig.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_) | Type::ImplTrait(_)) => quote!(_),
            ReturnType::Type(_, ty) => quote!(#ty),
        };
        let settings = builder_calls(options)?;
        Ok(quote! {
            #attribute
            #(#attrs)*
            #vis #sig {
                let body: ::core::pin::Pin<::std::boxed::Box<dyn ::core::future::Future<Output = #output>>> =
                    ::std::boxed::Box::pin(async #block);
                let runtime = ::phaseloop::Runtime::builder() #settings .build()
                    .unwrap_or_else(|error| ::core::panic!("phaseloop could not start its loop: {error}"));
                #run
            }
        })
    });
    or_error_beside(item, expanded)
}

/// The item stays beside the error, so that the error is the only one.
fn or_error_beside(item: TokenStream, expanded: syn::Result<Tokens>) -> TokenStream {
    expanded.map_or_else(|error| [error.into_compile_error().into(), item].into_iter().collect(), Into::into)
}

fn builder_calls(options: TokenStream) -> syn::Result<Tokens> {
    let mut calls = Tokens::new();
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("virtual_time") || option.path.is_ident("tokio") {
            let switch = &option.path;
            let on = !option.input.peek(Token![=]) || option.value()?.parse::<LitBool>()?.value;
            calls.extend(quote!(.#switch(#on)));
        } else if option.path.is_ident("profile") {
            let profile: Ident = option.value()?.parse()?;
            calls.extend(quote!(.profile(::phaseloop::Profile::#profile)));
        } else {
            return Err(option.error("the options are `tokio`, `virtual_time` and `profile = Node | Node10 | Browser`"));
        }
        Ok(())
    });
    parser.parse(options)?;
    Ok(calls)
}
